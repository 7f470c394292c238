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
    samples: dict[str, list[float]]  # by runner, one for each turn

    def median(self, runner: str) -> float:
        return statistics.median(self.samples[runner])

    def cost(self, runner: str, base: str) -> Spread:
        """How many times the base's cost, taken turn by turn. Above 1 is worse, for a rate too."""
        pairs = zip(self.samples[runner], self.samples[base])
        return Spread.of([theirs / ours if self.job.unit.is_rate else ours / theirs for ours, theirs in pairs])


def mean_cost(results: Sequence[Result], runner: str, base: str) -> float:
    return statistics.geometric_mean(result.cost(runner, base).median for result in results)


def measure(job: Job, site: Site, runners: Sequence[Runner], turns: int | None, seconds: float) -> Result:
    """Takes `turns` turns, or else as many as fit in `seconds`."""
    missing = [program for program in job.needs if not shutil.which(program, path=GUEST_ENV["PATH"])]
    if missing:
        raise Failure(f"it needs {', '.join(missing)}: see .ci/packages/bench-long.txt")
    samples: dict[str, list[float]] = {runner.name: [] for runner in runners}
    with job.setting(site):
        expected = job.sample(Trial(site, runners[0])).output  # this also warms the host's caches
        end = time.monotonic() + seconds
        for turn in range(turns or MOST_TURNS):
            if not turns and turn >= LEAST_TURNS and time.monotonic() > end:
                break
            first = turn % len(runners)
            for runner in (*runners[first:], *runners[:first]):
                samples[runner.name].append(checked_sample(job, Trial(site, runner), expected))
    return Result(job, samples)


def checked_sample(job: Job, trial: Trial, expected: str) -> float:
    try:
        sample = job.sample(trial)
    except Failure as failure:
        raise Failure(f"under {trial.runner.name}, {failure}") from None
    if sample.output != expected:
        raise Failure(f"under {trial.runner.name}, it printed {sample.output[-200:]!r}, not {expected[-200:]!r}")
    return sample.value
