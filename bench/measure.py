"""Runs a job under each runner in turns, so that a slow spell of the machine falls on all of them."""

import shutil
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Iterator, Sequence

from .jobs import TICK_SECONDS, Failure, Job, Sample, Site, Trial
from .runners import GUEST_ENV, Runner

LEAST_TURNS, MOST_TURNS = 3, 41


@dataclass(frozen=True)
class Effort:
    """A job gets the least number of turns, and then more until it has had this long."""

    least_turns: int
    seconds: float


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        """The median and the quartiles."""
        if len(values) == 1:
            return Spread(values[0], values[0], values[0])
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return Spread(median, low, high)


@dataclass(frozen=True)
class Result:
    job: Job
    sizes: tuple[int, ...]
    samples: dict[str, list[list[float]]]  # by runner, then by size, then by turn
    cpu_seconds: dict[str, list[float]]  # by runner, then by turn, at the first size

    @property
    def is_growth(self) -> bool:
        return len(self.sizes) > 1

    def median(self, runner: str) -> float:
        return statistics.median(self.samples[runner][0])

    def cost(self, runner: str) -> Spread:
        """How many times the cost under the first runner."""
        return self._times(self.samples[runner][0], next(iter(self.samples.values()))[0])

    def mean_cpu(self, runner: str) -> float:
        """The kernel counts in ticks, so only a sum of turns tells much, and never less than one tick."""
        return max(sum(self.cpu_seconds[runner]), TICK_SECONDS) / len(self.cpu_seconds[runner])

    def growth(self, runner: str) -> Spread:
        """How many times the cost at the first size, at the last."""
        return self._times(self.samples[runner][-1], self.samples[runner][0])

    def _times(self, values: Sequence[float], bases: Sequence[float]) -> Spread:
        """Taken turn by turn. Above 1 is worse, for a rate too."""
        pairs = zip(values, bases)
        return Spread.of([base / value if self.job.unit.is_rate else value / base for value, base in pairs])


def mean_cost(results: Sequence[Result], runner: str) -> float:
    return statistics.geometric_mean(result.cost(runner).median for result in results)


def cpu_cost(results: Sequence[Result], runner: str) -> float:
    """The CPU time of all these jobs together, as times that under the first runner."""
    base = next(iter(results[0].samples))
    return sum(result.mean_cpu(runner) for result in results) / sum(result.mean_cpu(base) for result in results)


@contextmanager
def prepared(job: Job, site: Site, runner: Runner) -> Iterator[None]:
    """Holds the job's setting, and runs it once to warm the host's caches."""
    missing = [program for program in job.needs if not shutil.which(program, path=GUEST_ENV["PATH"])]
    if missing:
        raise Failure(f"it needs {', '.join(missing)}: see .ci/packages/bench-long.txt")
    with job.setting(site):
        if not job.is_slow:
            take(job, Trial(site, runner, site.scaled(job.sizes[0])), {})
        yield


def take_turns(job: Job, site: Site, runners: Sequence[Runner], effort: Effort) -> Result:
    sizes = tuple(site.scaled(size) for size in job.sizes)
    samples: dict[str, list[list[Sample]]] = {runner.name: [[] for _ in sizes] for runner in runners}
    outputs: dict[int, str] = {}
    end = time.monotonic() + effort.seconds
    for turn in range(max(effort.least_turns, MOST_TURNS)):
        if turn >= effort.least_turns and time.monotonic() >= end:
            break
        first = turn % len(runners)
        for runner in (*runners[first:], *runners[:first]):
            for size, taken in zip(sizes, samples[runner.name]):
                taken.append(take(job, Trial(site, runner, size), outputs))
    values = {name: [[sample.value for sample in taken] for taken in by_size] for name, by_size in samples.items()}
    cpu_seconds = {name: [sample.cpu_seconds for sample in by_size[0]] for name, by_size in samples.items()}
    return Result(job, sizes, values, cpu_seconds)


def take(job: Job, trial: Trial, outputs: dict[int, str]) -> Sample:
    """One sample. Its output must be the same as the first at its size, which `outputs` keeps."""
    try:
        sample = job.sample(trial)
    except (Failure, OSError) as failure:
        raise Failure(f"under {trial.runner.name}, {failure}") from None
    expected = outputs.setdefault(trial.size, sample.output)
    if sample.output != expected:
        raise Failure(f"under {trial.runner.name}, it printed {sample.output[-200:]!r}, not {expected[-200:]!r}")
    return sample
