"""A busy process reads a host file without asking the sentry. Whatever happens next must still show."""

import textwrap

import pytest

# The child acts between the parent's open and its next call. They take turns in shared memory, with no syscall.
SCRIPT = """
import mmap, os
turn = mmap.mmap(-1, 1)

def await_turn(number):
    while turn[0] != number:
        os.sched_yield()

if os.fork() == 0:
    for round in range(100):
        await_turn(1)
        name = f"file{round}"
        %s
        turn[0] = 0
    os._exit(0)
for round in range(100):
    fd = os.open(f"file{round}", os.O_RDONLY)
    turn[0] = 1
    await_turn(0)
    assert %s, round
    os.close(fd)
assert os.wait()[1] == 0
"""

CHANGES = {
    "write": ("os.close(os.open(name, os.O_WRONLY | os.O_TRUNC))", "os.read(fd, 9) == b''"),
    "truncate": ("os.truncate(name, 2)", "os.read(fd, 9) == b'ol'"),
    "chmod": ("os.chmod(name, 0o600)", "os.fstat(fd).st_mode & 0o777 == 0o600"),
    "unlink": ("os.unlink(name)", "os.fstat(fd).st_nlink == 0"),
}


@pytest.fixture
def files(box):
    for number in range(100):
        (box.work / f"file{number}").write_text("old")


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_by_another_process_shows_at_once(box, files, change):
    done = box.run("/usr/bin/python3", "-c", SCRIPT % CHANGES[change], flags=["--rm"])
    assert done.returncode == 0, done.stderr


def test_an_edit_on_the_host_shows_in_a_file_that_is_open(box, files):
    script = textwrap.dedent("""
        import os
        for number in range(100):
            fd = os.open(f"file{number}", os.O_RDONLY)
            os.pread(fd, 9, 0)
        print(flush=True)
        fd = os.open("file0", os.O_RDONLY)
        while os.pread(fd, 9, 0) != b"older":
            os.sched_yield()
    """)
    guest = box.start("run", "--rm", "--", "/usr/bin/python3", "-c", script)
    guest.stdout.readline()
    with open(box.work / "file0", "a") as file:
        file.write("er")
    assert guest.wait(timeout=60) == 0


@pytest.mark.parametrize("flags", [["--rm"], []])
def test_many_small_writes_in_the_workspace_show_at_once_to_another_process(box, flags):
    script = textwrap.dedent("""
        import mmap, os
        written = mmap.mmap(-1, 2)
        fd = os.open("file", os.O_WRONLY | os.O_CREAT)
        if os.fork() == 0:
            for round in range(1, 200):
                while written[0] != round:
                    os.sched_yield()
                if open("file", "rb").read() != bytes([round]) + bytes(3000 * round - 1):
                    print("stale", round, flush=True)
                written[1] = round
            os._exit(0)
        for round in range(1, 200):
            for _ in range(3):
                os.write(fd, bytes(1000))
            os.pwrite(fd, bytes([round]), 0)
            written[0] = round
            while written[1] != round:
                os.sched_yield()
    """)
    done = box.run("/usr/bin/python3", "-c", script, flags=flags)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
