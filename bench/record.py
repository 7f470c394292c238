"""Results as JSON, with every sample and the machine that gave it."""

import os
import platform
import re
from dataclasses import asdict
from pathlib import Path
from typing import Mapping, Sequence

from .jobs import Group
from .measure import Result, mean_cost

VERSION = 1


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, Linux {platform.release().partition('-')[0]}"


def job_record(result: Result) -> dict[str, object]:
    name, ratio = ("growth", result.growth) if result.is_growth else ("cost", result.cost)
    return {"name": result.job.name, "title": result.job.title, "unit": result.job.unit.value, "sizes": result.sizes,
            "runners": {runner: {"median": result.median(runner), name: asdict(ratio(runner)), "samples": samples}
                        for runner, samples in result.samples.items()}}


def group_record(group: Group, results: Sequence[Result]) -> dict[str, object]:
    record: dict[str, object] = {"name": group.name, "jobs": [job_record(result) for result in results]}
    if group.has_mean and results:
        record["mean_cost"] = {runner: mean_cost(results, runner) for runner in results[0].samples}
    return record


def run_record(results: Mapping[Group, Sequence[Result]]) -> dict[str, object]:
    return {"version": VERSION, "machine": machine(), "groups": [group_record(*item) for item in results.items()]}
