"""Runs a job under each runner in turns, so that a slow spell of the machine falls on all of them."""

import shutil
import statistics
import time
from dataclasses import dataclass
from typing import Sequence

from .jobs import Failure, Job, Site, Trial
from .runners import GUEST_ENV, Runner

LEAST_TURNS, MOST_TURNS = 3, 41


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

    @property
    def is_growth(self) -> bool:
        return len(self.sizes) > 1

    def median(self, runner: str) -> float:
        return statistics.median(self.samples[runner][0])

    def cost(self, runner: str) -> Spread:
        """How many times the cost under the first runner."""
        return self._times(self.samples[runner][0], next(iter(self.samples.values()))[0])

    def growth(self, runner: str) -> Spread:
        """How many times the cost at the first size, at the last."""
        return self._times(self.samples[runner][-1], self.samples[runner][0])

    def _times(self, values: Sequence[float], bases: Sequence[float]) -> Spread:
        """Taken turn by turn. Above 1 is worse, for a rate too."""
        pairs = zip(values, bases)
        return Spread.of([base / value if self.job.unit.is_rate else value / base for value, base in pairs])


def mean_cost(results: Sequence[Result], runner: str) -> float:
    return statistics.geometric_mean(result.cost(runner).median for result in results)


def measure(job: Job, site: Site, runners: Sequence[Runner], turns: int | None, seconds: float) -> Result:
    """Takes `turns` turns, or else as many as fit in `seconds`."""
    missing = [program for program in job.needs if not shutil.which(program, path=GUEST_ENV["PATH"])]
    if missing:
        raise Failure(f"it needs {', '.join(missing)}: see .ci/packages/bench-long.txt")
    if not turns and (site.quick or job.is_slow):
        turns = 1
    sizes = tuple(site.scaled(size) for size in job.sizes)
    samples: dict[str, list[list[float]]] = {runner.name: [[] for _ in sizes] for runner in runners}
    outputs: dict[int, str] = {}
    with job.setting(site):
        if not job.is_slow:
            take(job, Trial(site, runners[0], sizes[0]), outputs)  # to warm the host's caches
        end = time.monotonic() + seconds
        for turn in range(turns or MOST_TURNS):
            if not turns and turn >= LEAST_TURNS and time.monotonic() > end:
                break
            first = turn % len(runners)
            for runner in (*runners[first:], *runners[:first]):
                for size, values in zip(sizes, samples[runner.name]):
                    values.append(take(job, Trial(site, runner, size), outputs))
    return Result(job, sizes, samples)


def take(job: Job, trial: Trial, outputs: dict[int, str]) -> float:
    """One sample. Its output must be the same as the first at its size, which `outputs` keeps."""
    try:
        sample = job.sample(trial)
    except (Failure, OSError) as failure:
        raise Failure(f"under {trial.runner.name}, {failure}") from None
    expected = outputs.setdefault(trial.size, sample.output)
    if sample.output != expected:
        raise Failure(f"under {trial.runner.name}, it printed {sample.output[-200:]!r}, not {expected[-200:]!r}")
    return sample.value
