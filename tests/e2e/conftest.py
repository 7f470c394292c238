"""Fixtures for tests that drive the built program. $AGENTSENTRY names it.

Every test runs it as an ordinary user: `nobody`, if the tests themselves run as root.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from git_helpers import repo  # noqa: F401

NOBODY = 65534
REPOSITORY = Path(__file__).resolve().parents[2]
BUILT_PROGRAM = Path(os.environ.get("AGENTSENTRY", REPOSITORY / "build/agentsentry"))


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out of `./dev test`, and run by `./dev test-long`")
    # Under nohup or in a shell's background these start out ignored, and every command would inherit that.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


class Box:
    """A scratch home and workspace, and ways to run commands there."""

    def __init__(self, program, top, as_root=False):
        self.program = str(program)
        self.top = top
        self.home, self.work, self.state = top / "home", top / "work", top / "state"
        for folder in self.home, self.work, self.state:
            folder.mkdir()
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8",
                    "XDG_STATE_HOME": str(self.state)}
        self.drops_root = os.geteuid() == 0 and not as_root
        self.uid = NOBODY if self.drops_root else os.geteuid()
        self.prefix = []  # a command that wraps the program, such as bwrap
        self.started = []
        self.detached = []

    def _options(self, options):
        """Hands what the test has made so far to the user, and fills in the defaults for subprocess."""
        options = {"cwd": self.work, **options, "env": self.env | options.get("env", {})}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        if self.drops_root:
            subprocess.run(["chown", "-hR", "--from=0", f"{NOBODY}:{NOBODY}", self.top], stderr=subprocess.DEVNULL)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        return {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options

    def host(self, *command, **options):
        """Runs a command outside the sandbox, as the same user. Gives a CompletedProcess."""
        return subprocess.run([str(word) for word in command], **self._options({"timeout": 120, **options}))

    def cli(self, *arguments, **options):
        """Runs `agentsentry ARGUMENTS`."""
        return self.host(*self.prefix, self.program, *arguments, **options)

    def run(self, *command, flags=(), **options):
        """Runs `agentsentry run FLAGS -- COMMAND`."""
        return self.cli("run", *flags, "--", *command, **options)

    def sh(self, script, flags=(), **options):
        """Runs a bash script in a sandbox. It must succeed. Gives its output."""
        done = self.run("bash", "-euo", "pipefail", "-c", script, flags=flags, **options)
        assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, *arguments, **options):
        """Starts `agentsentry ARGUMENTS` and gives its Popen. It is killed when the test ends."""
        command = [*self.prefix, self.program, *(str(word) for word in arguments)]
        self.started.append(subprocess.Popen(command, **self._options(options)))
        return self.started[-1]

    def detach(self, *command, flags=(), **options):
        """Runs `agentsentry run -d`, and gives the sandbox's name. It is stopped when the test ends."""
        done = self.cli("run", "-d", *flags, "--", *command, **options)
        assert done.returncode == 0, done.stderr
        self.detached.append(done.stdout.strip())
        return self.detached[-1]


def built_test(box, name):
    """Copies the program of tests/syscalls/NAME.c into the workspace, and gives the command that runs it."""
    built = BUILT_PROGRAM.parent / "tests" / f"test_{name}"
    if not built.exists():
        pytest.skip("build the target `tests` first")
    shutil.copy(built, box.work)
    return f"./{built.name}"


def _scratch():
    top = Path(tempfile.mkdtemp(prefix="agentsentry-test.", dir="/var/tmp"))
    top.chmod(0o755)
    return top


def _remove(top):
    subprocess.run(["chmod", "-R", "u+rwX", top], stderr=subprocess.DEVNULL)
    subprocess.run(["rm", "-rf", top])


def _box(program, **settings):
    box = Box(program, _scratch(), **settings)
    yield box
    for process in box.started:
        process.kill()
        process.wait()
    if box.detached:
        box.cli("stop", "-t", "0", *box.detached)
    _remove(box.top)


@pytest.fixture(scope="session")
def program():
    """A copy of the program that any user may run."""
    top = _scratch()
    yield Path(shutil.copy(BUILT_PROGRAM, top / "agentsentry"))
    _remove(top)


@pytest.fixture
def box(program):
    yield from _box(program)


@pytest.fixture
def repository(box):
    """A box whose workspace is a git repository, with src/a and b in one commit."""
    done = box.host("bash", "-euc", """git config --global user.name Test
        git config --global user.email test@example.com
        git init -q; mkdir src; echo one >src/a; echo two >b; git add .; git commit -qm first""")
    assert done.returncode == 0, done.stderr
    return box


@pytest.fixture
def root_box(program):
    """The same, for what only a caller who is root can set up."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    yield from _box(program, as_root=True)


@pytest.fixture(params=["notify", "ptrace"])
def platform(request):
    return request.param
