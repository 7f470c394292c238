"""A closer look at a job under agentsentry: its time under each condition, and how often it needed the sentry."""

import re
from dataclasses import dataclass
from typing import Mapping, Sequence

from .conditions import CONDITIONS
from .jobs import Failure, Trial
from .measure import Effort, Result, take_turns
from .runners import Runner


@dataclass(frozen=True)
class Counts:
    traps: int
    gofer_requests: int


@dataclass(frozen=True)
class Study:
    runner: str
    quiet: Result
    conditions: Mapping[str, Result]  # by name
    counts: Counts


def count(command: Sequence[str], trial: Trial) -> Counts:
    """In a run of its own. The counts are the whole sandbox's, so they include the start of a shell and of `cat`."""
    text = trial.run(["sh", "-c", '"$@" >/dev/null && exec cat /proc/stat', "sh", *command]).output
    found = re.search(r"^intr (\d+)\nctxt (\d+)$", text, re.MULTILINE)
    if not found:
        raise Failure(f"under {trial.runner.name}, /proc/stat has no counts")
    return Counts(traps=int(found[2]), gofer_requests=int(found[1]))


def study(quiet: Result, trial: Trial, base: Runner, effort: Effort) -> Study:
    """Sets the trial's runner beside `base`, which is the first runner of `quiet`. The job's setting must hold."""
    conditions = {}
    for condition in CONDITIONS:
        with condition.setting():
            conditions[condition.name] = take_turns(quiet.job, trial.site, [base, trial.runner], effort)
    return Study(trial.runner.name, quiet, conditions, count(quiet.job.command, trial))
