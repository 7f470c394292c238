"""Harder conditions than a quiet machine. Each holds for every runner alike."""

import os
import subprocess
import sys
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator

HOG = """import os, sys
while os.getppid() == int(sys.argv[1]):
    sum(range(1_000_000))"""


@dataclass(frozen=True)
class Condition:
    name: str
    title: str
    setting: Callable[[], AbstractContextManager[object]]


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def hogs() -> Iterator[None]:
    """A process that only computes, for every two cores."""
    with ExitStack() as running:
        for _ in range(max(len(os.sched_getaffinity(0)) // 2, 1)):
            hog = running.enter_context(subprocess.Popen([sys.executable, "-c", HOG, str(os.getpid())]))
            running.callback(hog.kill)
        yield


CONDITIONS = (Condition("one-core", "On one core", one_core), Condition("hog", "Beside a CPU hog", hogs))
