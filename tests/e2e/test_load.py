"""Many sandboxes, many threads and a long mixed load: nothing hangs or piles up, and a killed process loses nothing.

$AGENTSENTRY_LOAD_MINUTES is the length of the long load, 20 unless told. `-s` shows what our processes held.
"""

import os
import select
import shutil
import signal
import subprocess
import termios
import time
from collections import Counter
from pathlib import Path

import pytest
from host_processes import descendants, is_alive, status, until
from net_mocks import echo, port_of, serve

pytest_plugins = ["net_mocks"]

GUESTS = Path(__file__).parent / "guests"
PATIENCE_SECONDS = 300
REMEMBERED_MAPPINGS = 8192  # the sentry keeps the names of so many mapped files: filling that up is no leak
REST_FOR_EACH_SECOND_OF_WORK = 6
SHORTEST_ROUND_SECONDS = 0.2  # some descriptors are closed by the clock, and each quarter of a load must see that
# What the later half of a load may hold beyond the earlier: allocators round up, and some things are freed lazily.
SLACK = {"kB": 256, "descriptors": 4, "mappings": 8, "threads": 2}
WRITER = """exec 2>/dev/null
(while :; do :; done) & (setsid sh -c 'trap "" TERM HUP; sleep 1000' &)
stty raw; exec 3>unclosed; rm old
for ((number = 0; ; number++)); do
    echo $number >new; mv new file-$number; echo $number >&3; echo $number
done"""


def ours(launcher):
    """The name of each of our processes, by pid."""
    pids = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    return {launcher.pid: "launcher"} | {int(pid): status(f"/proc/{pid}")["Name"] for pid in pids}


def holdings(launcher):
    held = Counter()
    for pid, name in ours(launcher).items():
        fields = status(f"/proc/{pid}")
        held[name, "kB"] = sum(int(fields[field].split()[0]) for field in ("RssAnon", "RssShmem", "VmSwap"))
        held[name, "threads"] = int(fields["Threads"])
        held[name, "descriptors"] = len(os.listdir(f"/proc/{pid}/fd"))
        held[name, "mappings"] = Path(f"/proc/{pid}/maps").read_text().count("\n")
    return held


def assert_no_growth(samples):
    """Compares the least held in the second quarter, when the caches are warm, with the least in the last."""
    quarter = len(samples) // 4
    early, late = samples[quarter:2 * quarter], samples[-quarter:]
    figures = {key: [min(sample[key] for sample in part) for part in (early, late)] for key in samples[-1]}
    print(*(f"{' '.join(key)}: {before} -> {after}" for key, (before, after) in figures.items()), sep="\n")
    assert not {key: (before, after) for key, (before, after) in figures.items() if after > before + SLACK[key[1]]}


def next_line(run):
    assert select.select([run.stdout], [], [], PATIENCE_SECONDS)[0], "it hangs"
    return run.stdout.readline()


def start_rounds(box, guest, *arguments, flags):
    shutil.copy(GUESTS / guest, box.work)
    return box.start("run", "--quiet", *flags, "--", "/usr/bin/python3", guest, *arguments, stdin=subprocess.PIPE)


def play_round(run, number):
    print(number, file=run.stdin, flush=True)
    assert next_line(run) == f"{number}\n", run.stderr.read()


def finish(run):
    everyone = descendants(run.pid)
    errors = run.communicate(timeout=PATIENCE_SECONDS)[1]
    assert run.returncode == 0, errors
    until(lambda: not any(map(is_alive, everyone)))


@pytest.mark.long
def test_a_hundred_sandboxes_at_once(root_box):
    box = root_box
    script = 'echo ready; read name; seq 1000 | sort -n | tail -1 >/tmp/last; echo "$name $(cat /tmp/last)" >made'
    runs = {f"box-{number}": box.start("run", "--name", f"box-{number}", "--", "sh", "-c", script,
                                       stdin=subprocess.PIPE) for number in range(100)}
    assert [next_line(run) for run in runs.values()] == ["ready\n"] * 100
    for name, run in runs.items():
        print(name, file=run.stdin, flush=True)
    for run in runs.values():
        finish(run)
    for name in runs:
        assert box.cli("diff", name).stdout.endswith(f"+{name} 1000\n")
        assert box.cli("discard", name).returncode == 0
    assert not [path for path in box.state.rglob("*") if path.stat().st_size and path.is_file()]


@pytest.mark.parametrize("rounds", [1, pytest.param(16, marks=pytest.mark.long)])
def test_a_thousand_threads(root_box, platform, rounds):
    run = start_rounds(root_box, "many_threads.py", flags=["--platform", platform])
    samples = []
    for number in range(rounds):
        play_round(run, number)
        samples.append(holdings(run))
    finish(run)
    if rounds > 1:
        assert_no_growth(samples)


def mixed_load(box, loopback, platform, goes_on, rest=0, first_mappings=0):
    port = port_of(serve(loopback.bind(), echo))
    for folder in box.top / "volume", box.work / "given":
        folder.mkdir()
    for number in range(10):
        (box.work / f"given/{number}").write_text("given")
    flags = ["--platform", platform, "--name", "load", "--allow-net", f"localhost:{port}",
             "-v", f"{box.top}/volume:/volume", "--audit", box.top / "audit"]
    run = start_rounds(box, "mixed_load.py", port, "/volume", first_mappings, flags=flags)
    samples = []
    while goes_on(len(samples)):
        start = time.monotonic()
        play_round(run, len(samples))
        assert box.cli("exec", "load", "--", "cat", "latest").stdout == str(len(samples))
        samples.append(holdings(run))
        worked = time.monotonic() - start
        time.sleep(max(rest * min(worked, 0.1), SHORTEST_ROUND_SECONDS - worked))
    finish(run)
    print(f"{len(samples)} rounds")
    assert_no_growth(samples)
    assert f"+{len(samples) - 1}\n" in box.cli("diff", "load").stdout


def test_a_short_mixed_load(root_box, loopback, platform):
    mixed_load(root_box, loopback, platform, lambda rounds: rounds < 40)


@pytest.mark.long
def test_a_long_mixed_load(root_box, loopback, platform):
    end = time.monotonic() + 60 * float(os.environ.get("AGENTSENTRY_LOAD_MINUTES", 20))
    mixed_load(root_box, loopback, platform, lambda rounds: time.monotonic() < end, REST_FOR_EACH_SECOND_OF_WORK,
               first_mappings=REMEMBERED_MAPPINGS)


@pytest.mark.parametrize("seconds", [30, pytest.param(1, marks=pytest.mark.long)])
@pytest.mark.parametrize("victim", ["launcher", "agentsentry-krn", "agentsentry-fs", "agentsentry-net", "agentsentry"])
def test_killing_one_of_ours_ends_every_guest_and_keeps_the_changes(box, platform, victim, seconds):
    """The child that has the launcher's name guards the terminal's mode."""
    (box.work / "old").write_text("old")
    master, slave = os.openpty()
    os.fchown(slave, box.uid, -1)
    mode = termios.tcgetattr(slave)
    run = box.start("run", "--platform", platform, "--allow-net", "localhost:1", "--", "bash", "-c", WRITER,
                    stdin=slave)
    while next_line(run) != "10\n":
        assert run.poll() is None, run.stderr.read()
    target = until(lambda: {name: pid for pid, name in ours(run).items()}.get(victim))
    everyone = [run.pid, *descendants(run.pid)]

    os.kill(target, signal.SIGKILL)
    until(lambda: not any(map(is_alive, everyone)), seconds)
    done = range(max(map(int, ["10", *run.stdout.read().split()])) + 1)
    assert run.wait() != 0 and termios.tcgetattr(slave) == mode
    os.close(master)
    os.close(slave)

    assert os.listdir(box.work) == ["old"]
    assert box.cli("apply").returncode == 0
    assert not (box.work / "old").exists()
    assert all((box.work / f"file-{number}").read_text() == f"{number}\n" for number in done)
    assert (box.work / "unclosed").read_text().startswith("".join(f"{number}\n" for number in done))
