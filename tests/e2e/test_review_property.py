"""Seeded properties of held changes: they mean what the same operations mean on a plain copy, and survive kills."""

import errno
import json
import random
import shutil
import time
from pathlib import Path

import pytest

from random_changes import describe

SCRIPT = (Path(__file__).parent / "random_changes.py").read_text()


def seeds(quick, long):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, long))]


def script(run, *arguments, **options):
    done = run("/usr/bin/python3", "-ISc", SCRIPT, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_git_sees(tree):
    return {name: [mode[0], mode[3], content] for name, (mode, content, _) in tree.items() if mode[0] != "d"}


def flags_for_all(box):
    """A link that leads out is held back, and with it whatever lands only together with it."""
    changes = json.loads(box.cli("diff", "--json").stdout)["changes"]
    assert not any(change["conflict"] for change in changes)
    return ["--force"] if any(change["runs_on_host"] for change in changes) else []


def leads_in_a_circle(path):
    """git cannot put a folder in place of such a link, even from a patch of its own."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


@pytest.mark.parametrize("seed", seeds(4, 40))
def test_view_patch_and_apply_agree_with_a_plain_copy(box, seed):
    script(box.host, "fill", f"start {seed}", 100)
    plain, patched = (shutil.copytree(box.work, box.top / name, symlinks=True) for name in ("plain", "patched"))
    before = describe(box.work)
    for run in range(2):
        arguments = "change", f"{seed} {run}", 60
        assert script(box.run, *arguments) == script(box.host, *arguments, cwd=plain)
    expected = describe(plain)
    assert json.loads(script(box.run, "describe")) == expected
    assert describe(box.work) == before

    box.host("find", patched, "-mindepth", "1", "-type", "d", "-empty", "-delete")  # git knows no empty folders
    if not any(leads_in_a_circle(patched / name) for name, (mode, _, _) in expected.items() if mode[0] == "d"):
        done = box.host("git", "apply", cwd=patched, input=box.cli("diff", text=False).stdout, text=False)
        assert done.returncode == 0, done.stderr
        assert as_git_sees(describe(patched)) == as_git_sees(expected)

    # Two names of one file part company if they land apart.
    linked = {path for name, (_, _, first) in expected.items() if first not in (None, name) for path in (name, first)}
    listed = [change["path"] for change in json.loads(box.cli("diff", "--json").stdout)["changes"]]
    some = [path for path in listed if "\\x" not in path and not any(name.startswith(path) for name in linked)]
    some = random.Random(seed).sample(some, min(3, len(some))) or ["."]
    for arguments in (["--", *some], flags_for_all(box)):
        done = box.cli("apply", *arguments)
        assert done.returncode == 0, done.stderr
    assert describe(box.work) == expected
    assert box.cli("ls").stdout == ""


@pytest.mark.parametrize("seed", seeds(3, 12))
def test_killed_run_keeps_all_that_it_had_finished(box, seed):
    process = box.start("run", "--", "bash", "-c", "for ((n = 0; ; n++)); do echo $n >new; mv new $n; echo $n; done")
    process.stdout.readline()
    time.sleep(random.Random(seed).uniform(0, 0.2))
    process.kill()
    finished = ["0", *process.stdout.read().split()]
    process.wait()
    deadline = time.monotonic() + 20
    while (done := box.cli("apply")).returncode:
        assert "is running" in done.stderr and time.monotonic() < deadline
    assert [(box.work / name).read_text() for name in finished] == [f"{name}\n" for name in finished]
