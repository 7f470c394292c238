"""Random file calls give the same results and errors in the sandbox as on Linux, on each kind of mount."""

from pathlib import Path

import pytest

SCRIPT = (Path(__file__).parent / "guests/random_file_calls.py").read_text()
CALLS = 4000


def populate(folder):
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/c").write_text("from the host")
    (folder / "b").write_text("from the host too")
    (folder / "c").symlink_to("a/b")


def trace(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def compare(box, seed, mount):
    flags, folder = {
        "held": ([], "tree"),
        "vanishing": (["--rm"], "tree"),
        "volume": (["--workspace-mode", "write"], "tree"),
        "tmpfs": (["--rm"], "/tmp/tree"),
    }[mount]
    populate(box.top / "tree")
    populate(box.work / "tree")
    command = ["/usr/bin/python3", "-c", SCRIPT, seed, CALLS]
    expected = trace(box.host(*command, box.top / "tree"))
    copy_first = ["sh", "-c", 'cp -a tree /tmp && exec "$@"', "sh"] if mount == "tmpfs" else []
    found = trace(box.run(*copy_first, *command, folder, flags=flags))
    assert len(expected) == CALLS
    for index, line in enumerate(expected):
        assert found[index] == line, "after:\n" + "\n".join(expected[max(index - 10, 0):index])


@pytest.mark.parametrize("mount", ["held", "vanishing", "volume", "tmpfs"])
@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 21))])
def test_random_calls_answer_as_linux_does(box, seed, mount):
    compare(box, seed, mount)
