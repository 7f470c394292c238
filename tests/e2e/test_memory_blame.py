"""Where a sandbox serves many commands, the memory limit kills the one that ran into it."""

import pytest

from test_mcp import Session

# It holds more than the small commands below do in their own processes, and answers on a FIFO.
SERVER = """mkfifo /tmp/ask /tmp/answer
setsid python3 -c "
kept = b'x' * (16 << 20)
while open('/tmp/ask').read():
    with open('/tmp/answer', 'w') as answer: answer.write('alive')" >/dev/null 2>&1 &
"""
ASK = "echo >/tmp/ask; cat /tmp/answer"


@pytest.fixture
def session(box):
    session = Session(box, "--memory", "96m", "--ulimit", "nofile=100000")
    assert session.run(SERVER + ASK)["stdout"] == "alive"
    return session


def assert_is_killed_alone(session, command):
    result = session.run(command)
    assert result["exit_code"] == 137 and "--memory" in result["notes"]
    assert session.run(ASK, timeout_seconds=20)["stdout"] == "alive"


@pytest.mark.parametrize("hog", [
    "python3 -c \"import time; kept = b'x' * (300 << 20); time.sleep(60)\"",
    "for _ in $(seq 20); do (setsid python3 -c \"import time; k = b'x' * (8 << 20); time.sleep(60)\" &); "
    "done; sleep 60",
    "python3 -c 'import mmap, time\nm = mmap.mmap(-1, 300 << 20)\nwhile m.tell() < len(m): m.write(bytes(4096))\n"
    "time.sleep(60)'",
    "exec 3>/tmp/file; rm /tmp/file; head -c 300M /dev/zero >&3; sleep 60",
    "python3 -c 'import os\nwhile True: os.write(os.pipe()[1], bytes(65536))'",
], ids=["one process", "small orphans", "shared memory", "an unlinked file", "pipes"])
def test_the_command_that_holds_the_most_is_killed_and_no_other(session, hog):
    assert_is_killed_alone(session, hog)
    assert session.run("ps -e -o comm | grep -c python3")["stdout"] == "1\n"


@pytest.mark.parametrize("hog", [
    "head -c 300M /dev/zero >/tmp/left/file; sleep 60",
    "head -c 300M /dev/zero | split -b 64k -a 4 - /tmp/left/; sleep 60",
], ids=["one file", "small files"])
def test_files_that_a_killed_command_leaves_doom_no_other(session, hog):
    assert_is_killed_alone(session, "mkdir /tmp/left; " + hog)
    assert session.run("rm -r /tmp/left && head -c 30M /dev/zero >/tmp/again && " + ASK)["stdout"] == "alive"


def test_a_file_that_was_large_already_is_not_blamed_on_who_adds_to_it(session):
    assert session.run("head -c 40M /dev/zero >/tmp/log; (setsid sleep 600 >/dev/null 2>&1 &)")["exit_code"] == 0
    assert session.run("echo more >>/tmp/log; (setsid sleep 601 >/dev/null 2>&1 &)")["exit_code"] == 0
    assert_is_killed_alone(session, "python3 -c \"import time; kept = b'x' * (300 << 20); time.sleep(60)\"")
    assert session.run("pgrep -c -f '^sleep 601'")["stdout"] == "1\n"
