"""Start-up and `diff` do not depend on a workspace's size, and `diff` and `apply` grow as the changes do."""

import os
from functools import cache
from pathlib import Path

from ..jobs import Group, Job, Sample, Trial, timed
from ..runners import Agentsentry

FILES_PER_FOLDER = 100
CHANGE_ONE = ("sh", "-c", "echo changed >>0/0")
CHANGE_ALL = ("sh", "-c", 'for file in */*; do echo changed >>"$file"; done')


@cache
def filled(folder: Path, files: int) -> Path:
    for number in range(files):
        parent = folder / str(number // FILES_PER_FOLDER)
        parent.mkdir(parents=True, exist_ok=True)
        (parent / str(number)).write_text(f"line of file {number}\n" * 20)
    os.sync()
    return folder


class Workspace:
    """One of the trial's size. It is kept from job to job, with the changes that it holds."""

    def __init__(self, trial: Trial) -> None:
        assert isinstance(trial.runner, Agentsentry)
        self.runner, self.files = trial.runner, trial.size
        self.path = filled(trial.site.workspace.with_name(f"files-{self.files}"), self.files)

    def command(self, *arguments: str) -> Sample:
        return timed([str(self.runner.program), *arguments], self.path, self.runner.env)

    def holding(self, change: tuple[str, ...], count: int) -> "Workspace":
        if self.command("diff", "--json").output.count('"path"') < count:
            self.command("run", "--quiet", "--", *change)
            os.sync()
        return self


def start_up(trial: Trial) -> Sample:
    return Sample(Workspace(trial).command("run", "--rm", "--", "true").value)


def diff_of_one(trial: Trial) -> Sample:
    return Sample(Workspace(trial).holding(CHANGE_ONE, 1).command("diff").value)


def diff_of_all(trial: Trial) -> Sample:
    return Sample(Workspace(trial).holding(CHANGE_ALL, trial.size).command("diff").value / trial.size)


def apply_all(trial: Trial) -> Sample:
    return Sample(Workspace(trial).holding(CHANGE_ALL, trial.size).command("apply").value / trial.size)


REVIEW = Group("review", "Review: the cost among few files, and how many times that among many", seconds=1, jobs=(
    Job("review-start", "Start-up", start_up, sizes=(100, 100_000)),
    Job("diff-one", "`diff` of one changed file", diff_of_one, sizes=(100, 100_000)),
    Job("diff-all", "`diff`, for each changed file", diff_of_all, sizes=(10_000, 100_000)),
    Job("apply-all", "`apply`, for each changed file", apply_all, sizes=(10_000, 100_000), is_slow=True),
), only=("agentsentry",))
