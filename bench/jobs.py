"""What a job and a group of jobs are, and the two common ways to take a sample."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from .runners import GUEST_ENV, Runner

SOURCES = Path(__file__).resolve().parent
PATIENCE_SECONDS = 300
TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")


class Failure(Exception):
    """A job could not be measured. The text says why."""


class Unit(Enum):
    SECONDS = "s"
    BYTES = "B"
    BYTES_A_SECOND = "B/s"
    REQUESTS_A_SECOND = "requests/s"

    @property
    def is_rate(self) -> bool:
        return self in (Unit.BYTES_A_SECOND, Unit.REQUESTS_A_SECOND)


@dataclass(frozen=True)
class Sample:
    value: float
    output: str = ""  # must be the same under every runner
    cpu_seconds: float = 0  # the whole machine's, for a command that is timed from outside


@dataclass(frozen=True)
class Site:
    """Where jobs run."""

    workspace: Path
    quick: bool  # small inputs and short loops: the figures mean nothing

    def scaled(self, size: int) -> int:
        return max(size // 100, 2) if self.quick else size

    def empty_output(self) -> None:
        """Jobs that write to the workspace do so in `out`."""
        shutil.rmtree(self.workspace / "out", ignore_errors=True)
        (self.workspace / "out").mkdir()


@dataclass(frozen=True)
class Trial:
    """One run of a job."""

    site: Site
    runner: Runner
    size: int

    def run(self, command: Sequence[str], host_port: int | None = None) -> Sample:
        """The seconds that a command takes, start-up included, and its output."""
        self.site.empty_output()
        return timed(self.runner.wrap(command, self.site.workspace, host_port), self.site.workspace, self.runner.env)

    def ask(self, command: Sequence[str], host_port: int | None = None) -> Sample:
        """For a command that measures itself, and prints the figure as its last line."""
        output, _, figure = self.run(command, host_port).output.rstrip().rpartition("\n")
        try:
            return Sample(float(figure), output)
        except ValueError:
            raise Failure(f"it printed {figure!r} in place of a figure") from None


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    sample: Callable[[Trial], Sample]
    unit: Unit = Unit.SECONDS
    needs: tuple[str, ...] = ()  # programs
    setting: Callable[[Site], AbstractContextManager[object]] = nullcontext  # makes its input, or starts its server
    sizes: tuple[int, ...] = (1,)  # with two, the figure is how its cost grows from one to the other
    is_slow: bool = False  # it gets one turn and no warm-up
    command: tuple[str, ...] = ()  # if the job is just this command, timed from outside; such a job can be studied


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    jobs: tuple[Job, ...]
    seconds: float  # after the least number of turns, a job gets more until it has had this long
    has_mean: bool = False
    only: tuple[str, ...] = ()  # the runners that it is for, if not all


@contextmanager
def patience() -> Iterator[None]:
    """Gives up on what hangs. The time-out of `subprocess` would not do: it polls, which blurs short times."""
    def give_up(*_: object) -> None:
        raise Failure(f"it had not ended after {PATIENCE_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


def busy_seconds() -> float:
    """What all cores have spent on work. A sandbox's own accounts miss the processes that nobody waits for."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) * TICK_SECONDS


def timed(command: Sequence[str], folder: Path, env: Mapping[str, str] = GUEST_ENV) -> Sample:
    with patience():
        busy, start = busy_seconds(), time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, errors="replace")
        seconds = time.perf_counter() - start
        cpu_seconds = busy_seconds() - busy
    if done.returncode:
        raise Failure(f"{command[0]} ended with status {done.returncode}: {done.stderr[-400:].strip()}")
    return Sample(seconds, done.stdout, cpu_seconds)
