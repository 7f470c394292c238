"""Results as JSON, with every sample and the machine that gave it."""

import os
import platform
import re
from dataclasses import asdict
from pathlib import Path
from typing import Mapping, Sequence

from .jobs import Group
from .measure import Result, cpu_cost, mean_cost
from .study import Study

VERSION = 1


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, Linux {platform.release().partition('-')[0]}"


def runner_records(result: Result) -> dict[str, object]:
    name, ratio = ("growth", result.growth) if result.is_growth else ("cost", result.cost)
    return {runner: {"median": result.median(runner), name: asdict(ratio(runner)), "samples": samples,
                     **({"cpu_seconds": result.cpu_seconds[runner]} if result.job.command else {})}
            for runner, samples in result.samples.items()}


def job_record(result: Result, study: Study | None) -> dict[str, object]:
    record: dict[str, object] = {"name": result.job.name, "title": result.job.title, "unit": result.job.unit.value,
                                 "sizes": result.sizes, "runners": runner_records(result)}
    if study:
        record["conditions"] = {name: runner_records(harder) for name, harder in study.conditions.items()}
        record["counts"] = {study.runner: asdict(study.counts)}
    return record


def group_record(group: Group, results: Sequence[Result], studies: Sequence[Study]) -> dict[str, object]:
    by_job = {study.quiet.job: study for study in studies}
    jobs = [job_record(result, by_job.get(result.job)) for result in results]
    record: dict[str, object] = {"name": group.name, "jobs": jobs}
    if group.has_mean and results:
        record["mean_cost"] = {runner: mean_cost(results, runner) for runner in results[0].samples}
        if all(result.job.command for result in results):
            record["cpu_cost"] = {runner: cpu_cost(results, runner) for runner in results[0].samples}
    return record


def run_record(results: Mapping[Group, tuple[Sequence[Result], Sequence[Study]]]) -> dict[str, object]:
    groups = [group_record(group, *outcome) for group, outcome in results.items()]
    return {"version": VERSION, "machine": machine(), "groups": groups}
