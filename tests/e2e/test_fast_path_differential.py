"""Random file, descriptor and signal calls give the same results on Linux, with the fast path and without it.

guests/random_calls makes the calls. $SEEDS, such as 7 or 100-200, replaces the seeds of the long test. A test that
fails leaves the whole outputs in pytest's temporary folder.
"""

import functools
import itertools
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = sorted((Path(__file__).parent / "guests/random_calls").glob("*.c"))
BUILDS = {"glibc": ["gcc"], "static": ["gcc", "-static"], "musl": ["musl-gcc", "-static"]}
MOUNTS = {"held": [], "vanishing": ["--rm"], "volume": ["--workspace-mode", "write"], "tmp": ["--rm"]}
ROUNDS = 4
COPY_TO_TMP = ["sh", "-c", 'cp -a tree /tmp && exec "$@"', "sh"]


@pytest.fixture(scope="session")
def built_guest(tmp_path_factory):
    @functools.cache
    def built(build):
        compiler = BUILDS[build]
        if not shutil.which(compiler[0]):
            pytest.skip(f"needs {compiler[0]}")
        path = tmp_path_factory.mktemp(build) / "random_calls"
        subprocess.run([*compiler, "-D_GNU_SOURCE", "-D_LARGEFILE64_SOURCE", "-U_FORTIFY_SOURCE", "-O1", "-g",
                        "-pthread", *SOURCES, "-o", path], check=True)
        return path

    return built


def populate(folder, with_hard_links):
    """The names are among those that the guest chooses from."""
    content = random.Random(0).randbytes
    sizes = {"b": 3000, "d": 300_000, "a/a": 0, "a/c": 13, "a/d": 70_000, "a/b/a": 4096, "a/b/b": 100, "e/a": 20_000,
             **{f"many/{number}": number * number for number in range(40)}}
    for name, size in sizes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content(size))
    (folder / "e/e").mkdir()
    for name, target in {"c": "a/b", "a/e": "c", "e/b": "b", "e/c": "missing", "many/40": "7"}.items():
        (folder / name).symlink_to(target)
    (folder / "a/b/b").chmod(0o444)
    if with_hard_links:
        os.link(folder / "b", folder / "e/d")
        os.link(folder / "many/20", folder / "many/41")


def make_tree(top, mount):
    """A change to a host file never shows in an overlay under its other hard links."""
    for number in range(ROUNDS):
        populate(top / str(number), with_hard_links=mount in ("tmp", "volume"))
    kept = top / "kept"
    kept.mkdir()
    (kept / "a").write_bytes(random.Random(1).randbytes(600))
    os.link(kept / "a", kept / "b")
    (kept / "c").symlink_to("../kept/a")
    populate(kept / "e", with_hard_links=True)
    for time, path in enumerate([top, *sorted(top.rglob("*"))]):
        os.utime(path, (time, time), follow_symlinks=False)


def on_linux(box, guest, seed, mount):
    place = box.top / "linux"
    make_tree(place / "tree", mount)
    bwrap = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp",
             "--bind", place, place]
    if not shutil.which("bwrap") or box.host(*bwrap, "true").returncode:
        return box.host(guest, seed, place / "tree")
    if mount == "tmp":
        return box.host(*bwrap, *COPY_TO_TMP, guest, seed, "/tmp/tree", cwd=place)
    return box.host(*bwrap, guest, seed, place / "tree", cwd=place)


def in_sandbox(box, guest, seed, mount, name, *flags):
    place = box.top / name
    make_tree(place / "tree", mount)
    program = shutil.copy(guest, place)
    command = [*COPY_TO_TMP, program, seed, "/tmp/tree"] if mount == "tmp" else [program, seed, place / "tree"]
    return box.run(*command, flags=[*MOUNTS[mount], *flags], cwd=place)


def portable(lines):
    return [kept for line in lines if (kept := line.partition(" # ")[0]).strip()]


def assert_same(found, expected, where):
    for index, (line, wanted) in enumerate(itertools.zip_longest(found, expected)):
        if line != wanted:
            before = "\n".join(expected[max(index - 12, 0):index])
            pytest.fail(f"{where}\n{before}\nexpected: {wanted}\nfound:    {line}", pytrace=False)


def compare(box, guest, mount, seed, folder):
    runs = {"linux": on_linux(box, shutil.copy(guest, box.top), seed, mount),
            "slow": in_sandbox(box, guest, seed, mount, "slow", "--no-fast-path"),
            "fast": in_sandbox(box, guest, seed, mount, "fast")}
    for name, done in runs.items():
        (folder / name).write_text(done.stdout + done.stderr)
    linux, slow, fast = (done.stdout.splitlines() for done in runs.values())
    assert linux[-2:] == ["done", "wait status 0"], runs["linux"].stderr
    assert_same(portable(slow), portable(linux), f"--no-fast-path differs from Linux; see {folder}")
    assert_same(fast, slow, f"the fast path differs from --no-fast-path; see {folder}")
    assert [done.returncode for done in runs.values()] == [0, 0, 0]
    shutil.rmtree(folder)


def long_cases():
    """Each seed has one build and one mount, and twelve in a row have every pair."""
    first, _, last = os.environ.get("SEEDS", "12-107").partition("-")
    pairs = list(itertools.product(BUILDS, MOUNTS))
    return [(*pairs[seed % len(pairs)], seed) for seed in range(int(first), int(last or first) + 1)]


@pytest.mark.parametrize("build, mount, seed", [
    ("glibc", "held", 1), ("glibc", "volume", 2), ("glibc", "tmp", 3), ("static", "vanishing", 4), ("static", "tmp", 5),
    ("musl", "held", 6), ("musl", "tmp", 7)])
def test_random_calls_answer_as_linux_does(box, built_guest, build, mount, seed, tmp_path):
    compare(box, built_guest(build), mount, seed, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("build, mount, seed", long_cases())
def test_many_more_seeds(box, built_guest, build, mount, seed, tmp_path):
    compare(box, built_guest(build), mount, seed, tmp_path)
