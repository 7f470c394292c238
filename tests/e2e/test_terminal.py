"""The user's terminal during a run: a shell on a pseudo-terminal of the test's own plays the user's."""

import os
import select
import signal
import termios
from pathlib import Path

import pytest
from host_processes import SENTRY, children, descendants, until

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
        return passed.decode(errors="replace")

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
    user.type("echo status=$?\n", "status=130", "guest>")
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
    until(user.has_its_mode)


def test_no_output_is_lost_at_the_end(user):
    screen = user.type("sandbox -- seq 100000\n", "host>")
    assert screen.endswith("".join(f"{number}\r\n" for number in range(1, 100001)) + "host>")


def test_forced_terminal_works_on_pipes(box):
    done = box.run("sh", "-c", "test -t 0 -a -t 1 && tr a-z A-Z", flags=["-t"], input=b"one\n", text=False)
    assert (done.returncode, done.stdout) == (0, b"one\r\nONE\r\n")


def guest_script(box, text, shell="bash"):
    (box.work / "guest.sh").write_text(text)
    return f"{shell} guest.sh"


# The clipboard, across two writes, and then the title's report.
MIXED = r"printf '<\033[31mred\033]5'; printf '2;c;QQ==\a\033[21t>'"
FILTERED = "<\x1b[31mred>\x1b[m"


@pytest.mark.parametrize("line", ["sandbox -- {}", "sandbox -- {} </dev/null 2>&-", ": | sandbox -t -- {}",
                                  "sandbox -- sh -c '{} >&2' </dev/null >/dev/null", "sandbox -- {} >/dev/tty",
                                  "sandbox -- sh -c '{} >&0' >/dev/null 2>&1"])
def test_output_is_filtered_by_whichever_stream_it_comes(box, user, line):
    command = line.format(guest_script(box, MIXED))
    assert user.type(command + "\n", "host>").endswith(f"\r\n{FILTERED}host>")


def test_output_of_exec_is_filtered(box, user):
    command = guest_script(box, MIXED)
    assert box.start("run", "--name", "one", "--", "sh", "-c", "echo; exec sleep 100").stdout.readline()
    assert user.type(f"{box.program} exec one -- {command}\n", "host>").endswith(f"\r\n{FILTERED}host>")


def test_second_terminal_is_filtered_and_asked_nothing(box, user):
    master, slave = os.openpty()
    os.fchown(slave, box.uid, -1)
    command = guest_script(box, rf"exec >&2; printf '\033[6n'; {MIXED}")
    user.type(f"sandbox -- {command} 2>{os.ttyname(slave)}\n", "host>")
    os.write(slave, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(master, 99)
    assert shown.decode() == FILTERED + "end"
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("flags", ["", "-t"])
def test_pipe_beside_a_terminal_is_not_filtered(box, user, flags):
    user.type(f"sandbox {flags} -- {guest_script(box, MIXED)} | cat >../out\n", "host>")
    assert (box.top / "out").read_bytes() == b"<\x1b[31mred\x1b]52;c;QQ==\a\x1b[21t>"


@pytest.mark.parametrize("setup", [":", "stty raw -echo"])
def test_late_answers_are_not_left_for_the_shell(box, user, setup):
    command = guest_script(box, rf"{setup}; printf '\033[c\033[6n'")
    user.type(f"sandbox -- {command}; read line; echo \"<$line>\"\n", "\x1b[c\x1b[6n", "\x1b[c")
    user.type("\x1b[?62c\x1b[7;1R\x1b[?62c")
    until(user.has_its_mode)
    user.type("mine\n", "<mine>")


def test_terminal_that_never_answers_is_given_up_on(box, user):
    user.type("sandbox -- printf '\\033[6n'\n", "\x1b[6n", "host>")
    assert user.has_its_mode()


def test_background_run_asks_nothing(box, user):
    command = guest_script(box, r"printf '<\033[6n\033[?1003h>'")
    user.type(f"sandbox -- {command} & wait\n", "<>")


@pytest.mark.parametrize("ending", ["exit", "timeout", signal.SIGTERM, signal.SIGKILL])
def test_screen_modes_are_undone_however_the_run_ends(box, user, ending):
    command = guest_script(box, r"printf '\033[?1049h\033[?25l\033[8mup\033]0;'; read line")
    user.type(f"sandbox {'--timeout 2' * (ending == 'timeout')} -- {command}\n", "\x1b[8mup")
    if ending == "exit":
        user.type("\n")
    elif ending != "timeout":
        os.killpg(os.tcgetpgrp(user.master), ending)
    user.sees("\x1b[?1049l\x1b[?25h\x1b[m")


def test_screen_modes_are_off_while_the_run_is_suspended(box, user):
    command = guest_script(box, r"printf '\033[?1049h\033[?25lup'; read line")
    user.type(f"sandbox -- {command}\n", "lup")
    user.type("\x1a", "\x1b[?1049l\x1b[?25h", "Stopped", "host>")
    user.type("fg\n", "\x1b[?1049h\x1b[?25l")
    user.type("\n", "\x1b[?1049l\x1b[?25h", "host>")


@pytest.mark.parametrize("stop", ["kill -TSTP 0", "kill -STOP $$"])
def test_program_that_suspends_itself_suspends_the_run(box, user, stop):
    command = guest_script(box, f"stty raw; echo ready; head -c1 >/dev/null; {stop}; echo resumed")
    user.type(f"sandbox -- {command}\n", "ready")
    assert "resumed" not in user.type("\x1a", "Stopped", "host>")
    assert user.has_its_mode()
    user.type("fg\n", "resumed", "host>")


def test_handler_of_ctrl_z_runs_before_the_run_is_suspended(box, user):
    script = "trap 'echo tidied; kill -STOP $$; exit 0' TSTP; stty -echo; echo ready; while :; do :; done"
    user.type(f"sandbox -- sh -c '{guest_script(box, script, 'dash')}; echo done$?'\n", "ready")
    user.type("\x1a", "tidied", "Stopped", "host>")
    user.type("fg\n", "done0", "host>")


def test_guest_cannot_suspend_a_run_that_nobody_attends(box, user):
    command = guest_script(box, "stty raw; kill -TSTP 0; echo on; kill -STOP $$")
    assert "Stopped" not in user.type(f"sandbox --timeout 2 -- {command}; echo status=$?\n", "on\n", "status=124")


def test_logger_outlives_the_script_on_a_terminal_too(box, user):
    user.type(f"sandbox -- {guest_script(box, 'exec > >(sleep 0.1; tee log); echo logged')}\n", "logged", "host>")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to see the sentry's descriptors")
def test_neither_sentry_nor_guest_holds_the_terminal(user):
    user.type("sandbox -- sh -c 'echo up$((1+1)); read line'\n", "up2")
    sentry, = (pid for pid, name in children(os.tcgetpgrp(user.master)).items() if name == SENTRY)
    held = {os.readlink(fd) for pid in [sentry, *descendants(sentry)] for fd in Path(f"/proc/{pid}/fd").iterdir()}
    assert held and os.ttyname(user.slave) not in held
