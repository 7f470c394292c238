"""The jobs of the C program in `probe/`, which times itself, so that start-up is not counted."""

from contextlib import contextmanager
from typing import Iterator

from ..jobs import SOURCES, Group, Job, Sample, Site, Trial, Unit, timed

INPUT_BYTES = 128 << 20
LOOP_SECONDS, QUICK_LOOP_SECONDS = 0.06, 0.002


@contextmanager
def built(site: Site) -> Iterator[None]:
    if not (site.workspace / "probe").exists():
        sources = sorted(map(str, SOURCES.glob("probe/*.c")))
        timed(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", "probe", *sources], site.workspace)
        (site.workspace / "input").write_bytes(b"x" * site.scaled(INPUT_BYTES))
    yield


def probe(name: str, title: str, *sizes: int, unit: Unit = Unit.SECONDS) -> Job:
    def sample(trial: Trial) -> Sample:
        seconds = QUICK_LOOP_SECONDS if trial.site.quick else LOOP_SECONDS
        return trial.ask(["./probe", name, str(trial.size), str(seconds)])

    return Job(name, title, sample, unit, needs=("cc",), setting=built, sizes=sizes or (1,))


def transfer(name: str, title: str, size: int = INPUT_BYTES) -> Job:
    return probe(name, title, size, unit=Unit.BYTES_A_SECOND)


CALLS = Group("calls", "Single calls", seconds=2.5, jobs=(
    probe("getppid", "`getppid`"),
    probe("stat", "`stat` in the workspace"),
    probe("open", "`open` and `close`"),
    probe("read", "`pread` of 4 KiB"),
    probe("write", "`pwrite` of 4 KiB"),
    probe("mmap", "`mmap`, a page fault, `munmap`"),
    probe("signal", "A signal, sent and handled"),
    probe("round-trip", "A byte through a pipe and back"),
    probe("thread", "A thread, started and joined"),
    probe("fork", "`fork` and `wait`"),
    probe("exec", "`fork`, `execve` and `wait`"),
))

TRANSFERS = Group("transfers", "Files and pipes, in blocks of 128 KiB", seconds=3, jobs=(
    transfer("read-file", "Reading a cached file"),
    transfer("write-file", "Writing in the workspace"),
    transfer("write-tmp", "Writing in `/tmp`"),
    transfer("pipe", "A pipe between processes"),
))

COMPUTING = Group("computing", "Computing", seconds=10, jobs=(
    probe("compute", "One thread, no calls", 15_000),
    probe("threaded", "Four threads on a locked queue", 15_000),
))
