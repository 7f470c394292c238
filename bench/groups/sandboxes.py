"""What a sandbox costs when many stand idle side by side."""

import ctypes
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

from ..jobs import Failure, Group, Job, Sample, Trial, Unit, patience

SYS_KCMP, KCMP_VM = 312, 1


@contextmanager
def idle_sandboxes(trial: Trial) -> Iterator[list[int]]:
    """Starts them one after another, each with a shell that waits for its input to end. Gives their process ids."""
    with patience(), ExitStack() as running:
        pids = []
        for _ in range(trial.size):
            command = trial.runner.wrap(["sh", "-c", "echo ready; read line"], trial.site.workspace)
            process = running.enter_context(subprocess.Popen(
                command, cwd=trial.site.workspace, env=trial.runner.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            if not process.stdout or process.stdout.readline() != b"ready\n":
                raise Failure("a sandbox did not start")
            pids.append(process.pid)
        yield pids


def family(pid: int) -> list[int]:
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [pid, *(member for child in children for member in family(int(child)))]


def address_spaces(pids: list[int]) -> list[int]:
    """One process for each. Some of gVisor's share theirs, which must not count twice."""
    syscall = ctypes.CDLL(None).syscall
    return [pid for at, pid in enumerate(pids)
            if all(syscall(SYS_KCMP, pid, other, KCMP_VM, 0, 0) for other in pids[:at])]


def proportional_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def memory_each(trial: Trial) -> Sample:
    with idle_sandboxes(trial) as pids:
        return Sample(sum(proportional_bytes(one) for pid in pids for one in address_spaces(family(pid))) / len(pids))


def seconds_each(trial: Trial) -> Sample:
    start = time.perf_counter()
    with idle_sandboxes(trial):
        return Sample((time.perf_counter() - start) / trial.size)


MEMORY = Group("memory", "Memory", seconds=0, jobs=(
    Job("idle", "Each of five idle sandboxes with a shell (PSS)", memory_each, Unit.BYTES, sizes=(5,)),
))
