"""The user's terminal during a run: a shell on a pseudo-terminal of the test's own plays the user's."""

import os
import select
import signal
import termios
import time

import pytest

PATIENCE = 20


class User:
    """An interactive dash, which never touches the terminal's mode, with `sandbox` standing for `agentsentry run`."""

    def __init__(self, box):
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, box.uid, -1)
        termios.tcsetwinsize(self.master, (30, 90))
        self.mode = termios.tcgetattr(self.slave)
        self.unread = b""
        program, box.program = box.program, "setsid"
        self.shell = box.start("-c", "env", "--default-signal", "PS1=host>", "TERM=dumb", "dash", "-i",
                               stdin=self.slave, stdout=self.slave, stderr=self.slave)
        box.program = program
        self.sees("host>")
        self.type(f"alias sandbox='{program} run --quiet'\n", "host>")

    def sees(self, *texts):
        """Waits for the texts, in order, and gives what came up to the last one."""
        passed = b""
        for text in map(str.encode, texts):
            while text not in self.unread:
                assert select.select([self.master], [], [], PATIENCE)[0], f"no {text} in {passed + self.unread}"
                self.unread += os.read(self.master, 65536)
            before, _, self.unread = self.unread.partition(text)
            passed += before + text
        return passed.decode()

    def type(self, keys, *texts):
        os.write(self.master, keys.encode())
        return self.sees(*texts)

    def has_its_mode(self):
        return termios.tcgetattr(self.slave) == self.mode


@pytest.fixture
def user(box):
    user = User(box)
    yield user
    os.close(user.master)
    os.close(user.slave)


def test_bash_has_job_control_and_follows_the_window(user, platform):
    user.type(f"sandbox --platform {platform} -e 'PS1=guest''>' -- bash --norc\n", "guest>")
    user.type("tty; stty size\n", "/dev/pts/0\r\n30 90\r\n", "guest>")
    user.type("sh -c 'echo up$((1+1)); exec sed -u s/^/got-/'\n", "up2")
    user.type("\x1a", "Stopped", "guest>")
    user.type("fg\n", "exec sed")
    user.type("lime\x7f\x7fne\r", "got-line")
    user.type("\x03", "guest>")
    user.type("echo status=$?\n", "status=130")
    termios.tcsetwinsize(user.master, (41, 77))
    user.type("until [ \"$(stty size)\" != '30 90' ]; do :; done; stty size\n", "41 77")
    user.type("exit 3\n", "host>")
    user.type("echo status=$?\n", "status=3")
    assert user.has_its_mode()


def test_plain_command_leaves_the_mode_and_typed_ahead_input_alone(user):
    user.type("sandbox -- sh -c 'echo up$((1+1)); read line; echo \"<$line>\"; cat; echo end$((1+1))'\n", "up2\r\n")
    assert user.has_its_mode()
    user.type("lime\x7f\x7fne\r\x04echo next$((1+1))\r", "<line>\r\n", "end2\r\n", "next2")


def test_ctrl_c_ends_a_plain_command(user):
    user.type("sandbox -- sh -c 'echo up$((1+1)); exec sleep 100'\n", "up2")
    user.type("\x03", "host>")
    user.type("echo status=$?\n", "status=130")


@pytest.mark.parametrize("setup", [":", "stty -echo"])
def test_ctrl_z_suspends_the_whole_run_and_fg_resumes_it(user, setup):
    user.type(f"sandbox -- sh -c '{setup}; echo up$((1+1)); exec sed -u s/^/got-/'\n", "up2")
    user.type("\x1a", "Stopped", "host>")
    assert user.has_its_mode()
    user.type("fg\n", "exec sed")
    user.type("line\n", "got-line")
    user.type("\x04", "host>")
    assert user.has_its_mode()


def test_password_is_hidden_even_in_a_pipeline(user):
    user.type("sandbox -- bash -c 'read -sp word$((1+1)) word; echo ${#word}' | sed s/^/length=/\n", "word2")
    assert "secret" not in user.type("secret\r", "length=6\r\n", "host>")
    assert user.has_its_mode()


def test_background_run_writes_but_takes_no_input(user):
    user.type("sandbox -- sh -c 'echo up$((1+1)); exec sed -u s/^/got-/' &\n", "up2")
    user.type("until jobs >jobs; grep -q Stopped jobs; do :; done; echo mine$((1+1))\n", "mine2", "host>")
    user.type("fg\n", "exec sed")
    user.type("line\n\x04", "got-line", "host>")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_mode_is_restored_when_the_run_is_killed(user, ending):
    user.type("sandbox -- sh -c 'stty raw; echo up$((1+1)); exec sleep 100'\n", "up2")
    assert not user.has_its_mode()
    os.killpg(os.tcgetpgrp(user.master), ending)
    user.sees("host>")
    deadline = time.monotonic() + PATIENCE
    while not user.has_its_mode():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_no_output_is_lost_at_the_end(user):
    screen = user.type("sandbox -- seq 100000\n", "host>")
    assert screen.endswith("".join(f"{number}\r\n" for number in range(1, 100001)) + "host>")


def test_forced_terminal_works_on_pipes(box):
    done = box.run("sh", "-c", "test -t 0 -a -t 1 && tr a-z A-Z", flags=["-t"], input=b"one\n", text=False)
    assert (done.returncode, done.stdout) == (0, b"one\r\nONE\r\n")
