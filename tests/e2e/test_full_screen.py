"""Real full-screen programs, with tmux as the user's terminal."""

import shutil

import pytest
from host_processes import until

MODES = "#{alternate_on}#{cursor_flag}#{keypad_flag}#{keypad_cursor_flag}#{mouse_any_flag}#{wrap_flag} #{pane_title}"


class Screen:
    def __init__(self, box):
        self.box = box
        box.env["SHELL"] = "/bin/sh"
        (box.top / "tmux.conf").write_text("set -s set-clipboard on\nset -g default-terminal screen-256color\n")
        self.tmux("new", "-d", "-x", "80", "-y", "20", "env PS1='host>' dash -i")
        self.shows("host>")
        self.modes = self.tmux("display", "-p", MODES)

    def tmux(self, *words):
        return self.box.host("tmux", "-u", "-S", self.box.top / "tmux", "-f", self.box.top / "tmux.conf", *words).stdout

    def shows(self, text):
        try:
            until(lambda: text in self.tmux("capture-pane", "-p"))
        except AssertionError:
            pytest.fail(f"no {text!r} on the screen:\n{self.tmux('capture-pane', '-p')}")

    def type(self, keys, text):
        self.tmux("send-keys", "-l", keys)
        self.shows(text)

    def start(self, command, text):
        self.type(f"{self.box.program} run -q -- {command}; echo status=$?; read line; echo \"<$line>\"\n", text)

    def is_left_as_it_was(self):
        self.type("mine\n", "<mine>")
        return self.tmux("display", "-p", MODES) == self.modes and not self.tmux("list-buffers")


@pytest.fixture
def screen(box):
    if not all(map(shutil.which, ["tmux", "vim", "less", "top"])):
        pytest.skip("needs tmux, vim, less and top")
    screen = Screen(box)
    yield screen
    screen.tmux("kill-server")


@pytest.mark.parametrize("command, first, keys, then, leave", [
    ("vim --clean text", "é line 1\n", "Goadded\x1b", "line 99\nadded", ":q!\r"),
    ("less text", "é line 1\n", "G", "line 99\n(END)", "q"),
    ("top", "COMMAND", "h", "<Esc> to continue", "\x03"),
    ("env SHELL=/bin/sh tmux -u new", "[0]", "\x02%", "│", "\x02d"),
], ids=["vim", "less", "top", "tmux"])
def test_program_draws_and_takes_keys(box, screen, command, first, keys, then, leave):
    (box.work / "text").write_text("".join(f"é line {number}\n" for number in range(1, 100)))
    screen.start(command, first)
    screen.type(keys, then)
    screen.type(leave, "status=0")
    assert screen.is_left_as_it_was()


def test_guest_that_leaves_a_mess_leaves_none(box, screen):
    mess = r"\033[?1049h\033[?1003;1h\033[?25;7l\033=\033]2;title\a\033]52;c;QQ==\a\033[c\033[6n\033[>q\033(0\033[8m"
    (box.work / "mess").write_text(f"printf '{mess}'")
    screen.start("sh mess", "status=0")
    assert screen.is_left_as_it_was()
    assert "\x1b" not in screen.tmux("capture-pane", "-pe")


def test_vim_is_suspended_and_resumed(box, screen):
    (box.work / "text").write_text("in the file\n")
    screen.type(f"{box.program} run -q -- vim --clean text\n", "in the file")
    screen.type("\x1a", "Stopped")
    assert screen.tmux("display", "-p", MODES) == screen.modes
    screen.type("fg\n", "in the file")
    screen.type("Aon\x1b", "in the fileon")
