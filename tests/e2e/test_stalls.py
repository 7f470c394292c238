"""A slow host file holds up only the task that asked for it."""

import hashlib
import os
import subprocess
import threading

import pytest
from fuse_mock import FuseMock

LARGE = bytes(range(256)) * (20 << 12)
FILES = {"a/b/file": b"slow text\n" * 9, "a/b/other": b"other\n", "a/c/near": b"near\n", "a/large": LARGE,
         "a/b/.env": b"API_TOKEN=planted9f8e7d6c5b4a39281706f5e4\n"}


@pytest.fixture
def mock(root_box):
    if not os.access("/dev/fuse", os.W_OK) or root_box.host("unshare", "-m", "true").returncode:
        pytest.skip("needs /dev/fuse and a mount namespace")
    mock = FuseMock(FILES)
    (root_box.work / "slow").mkdir()
    root_box.prefix = mock.mounting(root_box.work / "slow")
    yield mock
    mock.close()
    root_box.prefix = []


class Shell:
    """A guest's shell. It is killed if the test goes on for too long, so that a stall fails rather than hangs."""

    def __init__(self, box, mock, *flags):
        self.process = box.start("run", "-q", *flags, "--", "bash", stdin=subprocess.PIPE, stderr=subprocess.STDOUT,
                                 pass_fds=[mock.fd])
        watchdog = threading.Timer(20, lambda: (self.process.kill(), mock.release()))
        watchdog.daemon = True
        watchdog.start()
        self.run("ls >/dev/null")

    def run(self, command):
        self.process.stdin.write(f"{command}\necho done\n")
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, "the sandbox has stalled or ended: " + "".join(lines)
            lines.append(line)
        return "".join(lines)

    def end(self):
        assert self.process.communicate("exit 0\n", timeout=60)[0] == "" and self.process.returncode == 0


def hold(shell, mock, command, operation, path):
    """Starts a command in the background, and returns once the mock holds its request."""
    mock.holds = lambda *request: request == (operation, path)
    shell.run(f"{command} >/tmp/out 2>&1 &")
    assert mock.is_holding.wait(60)


def assert_others_go_on(box, shell):
    (box.work / "new").mkdir()
    (box.work / "new/file").write_text("new\n")
    script = "until cat new/file 2>/dev/null; do :; done; cat slow/a/c/near; echo x >made; cat made"
    assert shell.run(script) == "new\nnear\nx\n"


@pytest.mark.parametrize("mode", ["hold", "write"])
@pytest.mark.parametrize("command, operation, path, output", [
    ("wc -l slow/a/b/file", "lookup", "a/b/file", "9 slow/a/b/file\n"),
    ("wc -l slow/a/b/file", "getattr", "a/b", "9 slow/a/b/file\n"),
    ("wc -l slow/a/b/file", "open", "a/b/file", "9 slow/a/b/file\n"),
    ("wc -l slow/a/b/file", "read", "a/b/file", "9 slow/a/b/file\n"),
    ("cat slow/a/b/other", "read", "a/b/other", "other\n"),
    ("ls slow/a/b", "readdir", "a/b", "file\nother\n"),
    ("grep -c planted slow/a/b/.env", "read", "a/b/.env", "0\n"),
])
def test_others_go_on_while_one_task_is_held(root_box, mock, mode, command, operation, path, output):
    shell = Shell(root_box, mock, f"--workspace-mode={mode}")
    hold(shell, mock, command, operation, path)
    assert_others_go_on(root_box, shell)
    assert shell.run("cat /tmp/out") == ""
    mock.release()
    assert shell.run("wait; cat /tmp/out") == output
    shell.end()


@pytest.mark.parametrize("operation, path", [("open", "a/b/file"), ("read", "a/b/other")])
def test_a_crowd_may_wait_for_one_file_and_be_killed(root_box, mock, operation, path):
    shell = Shell(root_box, mock)
    count = 50 if operation == "open" else 8
    mock.holds = lambda *request: request == (operation, path)
    shell.run(f"for _ in $(seq {count}); do cat slow/{path} >/dev/null & done")
    assert mock.is_holding.wait(60)
    assert_others_go_on(root_box, shell)
    shell.run("kill $(jobs -p); wait")
    mock.release()
    assert shell.run(f"cat slow/{path}") == FILES[path].decode()
    shell.end()


@pytest.mark.parametrize("flag", ["--name=kept", "--rm"])
def test_others_go_on_during_a_large_copy_up(root_box, mock, flag):
    shell = Shell(root_box, mock, flag)
    hold(shell, mock, "(printf x >>slow/a/large & printf x >>slow/a/large; wait)", "read", "a/large")
    assert_others_go_on(root_box, shell)
    mock.release()
    digest = shell.run("wait; cat /tmp/out; sha256sum <slow/a/large").split()[0]
    assert digest == hashlib.sha256(LARGE + b"xx").hexdigest()
    shell.end()


@pytest.mark.parametrize("flag", ["--name=kept", "--rm"])
def test_a_file_may_be_replaced_during_its_copy_up(root_box, mock, flag):
    shell = Shell(root_box, mock, flag)
    hold(shell, mock, "(printf x >>slow/a/large)", "read", "a/large")
    shell.run("echo short >slow/a/large")
    mock.release()
    assert shell.run("wait; cat /tmp/out slow/a/large; echo") == "short\nx\n"
    shell.end()


def test_a_call_ends_although_each_request_outlasts_the_cache(root_box, mock):
    shell = Shell(root_box, mock)
    mock.delay = 0.04
    assert shell.run("cat slow/a/b/other; ls slow/a") == "other\nb\nc\nlarge\n"
    mock.delay = 0
    shell.end()


def test_a_large_file_of_an_earlier_step_is_copied_up_whole(box):
    (box.work / "large").write_bytes(LARGE)
    box.sh("printf x >>large; truncate -s 64M large", flags=["--name=steps", "-q"])
    found = box.sh("printf y >>large; sha256sum <large", flags=["--name=steps", "-q"])
    assert found.split()[0] == hashlib.sha256((LARGE + b"x").ljust(64 << 20, b"\0") + b"y").hexdigest()


def test_a_file_that_is_partly_in_the_hosts_memory_is_read_whole(box):
    with open(box.work / "large", "wb") as file:
        file.write(LARGE)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 4 << 20, 0, os.POSIX_FADV_DONTNEED)
    found = box.sh("dd if=large bs=20M count=1 status=none | sha256sum", flags=["--rm", "-q"])
    assert found.split()[0] == hashlib.sha256(LARGE).hexdigest()
