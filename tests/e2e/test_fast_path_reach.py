"""Which programs get the fast path, and what they can see of it. `ctxt` in a guest's /proc/stat counts traps."""

import subprocess
from pathlib import Path

import pytest
from engines import require

GUESTS = Path(__file__).parent / "guests"
BUILDS = {"glibc": ["gcc"], "static": ["gcc", "-static"], "static-pie": ["gcc", "-static-pie"], "musl": ["musl-gcc"],
          "musl-static": ["musl-gcc", "-static"], "go": ["go", "build"]}
ROUNDS = 5000
CALLS = 4 * ROUNDS


def build(box, kind, name):
    require(BUILDS[kind][0])
    source = GUESTS / f"{name}.{'go' if kind == 'go' else 'c'}"
    subprocess.run([*BUILDS[kind], "-o", box.work / name, source], check=True)
    return f"./{name}"


def traps(box, kind, *flags):
    script = f"{build(box, kind, 'hot_calls')} {ROUNDS}; grep ctxt /proc/stat"
    return int(box.sh(script, flags=["--rm", *flags]).split()[1])


@pytest.mark.parametrize("kind", BUILDS)
def test_most_calls_never_reach_the_sentry(box, platform, kind):
    assert traps(box, kind, "--platform", platform) < CALLS / 10


def test_without_the_fast_path_all_do(box):
    assert traps(box, "glibc", "--no-fast-path") > CALLS


def test_without_zydis_all_do_and_doctor_says_so(box):
    library = subprocess.check_output(["gcc", "-print-file-name=libZydis.so"], text=True).strip()
    (box.top / "empty").touch()
    box.prefix = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", box.top / "empty", Path(library).resolve()]
    if box.host(*box.prefix, "true").returncode:
        pytest.skip("bubblewrap cannot make a user namespace here")
    assert traps(box, "glibc") > CALLS
    done = box.cli("doctor")
    assert done.returncode == 0 and "no   the Zydis library" in done.stdout


@pytest.mark.parametrize("way", ["mprotect", "mem"])
def test_a_static_program_can_change_its_own_code(box, platform, way):
    program = build(box, "static", "own_code")
    assert box.host(program, way).returncode == 0
    assert box.sh(f"{program} {way}", flags=["--rm", "--platform", platform]) == "redirected\n"


def test_our_mappings_are_named(box):
    maps = box.sh(f"{build(box, 'glibc', 'hot_calls')} 100; cat /proc/self/maps", flags=["--rm"])
    assert {(line.split()[1], line.split()[-1]) for line in maps.splitlines() if "[sentry" in line} == {
        ("r-xp", "[sentry]"), ("r-xp", "[sentry:trampolines]"), ("rw-s", "[sentry:desk]"), ("r--s", "[sentry:atlas]")}
