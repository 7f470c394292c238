"""What a sandbox already holds makes neither a start, nor a step, nor an undo dearer, and `diff --stat` stays small."""

import os
import subprocess
import time
from pathlib import Path

from ..jobs import Failure, Group, Job, Sample, Trial, Unit, timed
from ..runners import Agentsentry
from .review import filled

WRITE_FILES = """import os, sys
for number in range(int(sys.argv[1])):
    os.makedirs(str(number // 100), exist_ok=True)
    with open(f"{number // 100}/{number}", "a") as file: file.write("held\\n")"""
# The size that stands for a sandbox with nothing in it. A quick run makes every size at least this.
EMPTY = 2


class Sandbox:
    """The sandbox of a workspace that lasts from turn to turn."""

    def __init__(self, trial: Trial, kind: str) -> None:
        assert isinstance(trial.runner, Agentsentry)
        self.runner = trial.runner
        self.path = trial.site.workspace.with_name(f"{kind}-{trial.size}")
        self.count = trial.size if trial.size > EMPTY else 0
        self.is_new = not self.path.exists()
        self.path.mkdir(exist_ok=True)

    def command(self, *arguments: str) -> Sample:
        return Sample(timed([str(self.runner.program), *arguments], self.path, self.runner.env).value)

    def run(self, *command: str) -> Sample:
        return self.command("run", "--quiet", "--", *command)


def with_steps(trial: Trial) -> Sandbox:
    sandbox = Sandbox(trial, "steps")
    for step in range(sandbox.count if sandbox.is_new else 0):
        sandbox.run("sh", "-c", f"echo {step} | tee step-{step} >>all")
    return sandbox


def with_files(trial: Trial, on_host_too: bool = False) -> Sandbox:
    sandbox = Sandbox(trial, "edited" if on_host_too else "added")
    if sandbox.is_new:
        filled(sandbox.path, sandbox.count if on_host_too else 0)
        sandbox.run("python3", "-c", WRITE_FILES, str(sandbox.count))
        os.sync()
    return sandbox


def seconds_to_stat(folder: Path) -> float:
    """What `find` takes to stat each file, beyond listing the folders."""
    def find(*test: str) -> float:
        return timed(["find", ".", *test], folder).value

    return max(find("-links", "0") - find("-false"), 0)


def stat_of_edited(trial: Trial) -> Sample:
    """An empty sandbox's start, twice, and the stats: the most that a start among them may take."""
    sandbox = with_files(trial, on_host_too=True)
    empty = Sandbox(Trial(trial.site, trial.runner, EMPTY), "edited")
    return Sample(2 * empty.run("true").value + seconds_to_stat(sandbox.path))


def step_of_one(sandbox: Sandbox) -> Sample:
    return sandbox.run("sh", "-c", f"echo {time.time_ns()} >one")


def undo_of_one(sandbox: Sandbox) -> Sample:
    step_of_one(sandbox)
    return sandbox.command("undo")


def memory_of_stat(trial: Trial) -> Sample:
    sandbox = Sandbox(trial, "large")
    if sandbox.is_new:
        lines = f"yes a line of some length | head -c {trial.size}M"
        subprocess.run(["sh", "-c", f"{lines} >edited"], cwd=sandbox.path, check=True)
        sandbox.run("sh", "-c", f"{lines} >added; sed -i '1s/^/new /; $s/^/new /' edited")
    command = ["time", "-f", "%M", str(sandbox.runner.program), "diff", "--stat"]
    done = subprocess.run(command, cwd=sandbox.path, env=sandbox.runner.env, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"diff --stat ended with status {done.returncode}: {done.stderr[-400:]}")
    return Sample(int(done.stderr.split()[-1]) * 1024)


STEPS, FILES = (EMPTY, 1000), (EMPTY, 100_000)
HISTORY = Group("history", "History: the cost in an empty sandbox, and the factor in a full one", seconds=2, jobs=(
    Job("start-steps", "Start-up, among steps", lambda trial: with_steps(trial).run("true"), sizes=STEPS),
    Job("start-added", "Start-up, among added files", lambda trial: with_files(trial).run("true"), sizes=FILES),
    Job("start-edited", "Start-up, among edited files", lambda trial: with_files(trial, True).run("true"), sizes=FILES),
    Job("stat-edited", "Two empty start-ups, and one `stat` of each of those", stat_of_edited, sizes=FILES),
    Job("step-steps", "A step of one file, among steps", lambda trial: step_of_one(with_steps(trial)), sizes=STEPS),
    Job("step-added", "A step of one file, among added files", lambda trial: step_of_one(with_files(trial)),
        sizes=FILES),
    Job("undo-steps", "`undo` of one file, among steps", lambda trial: undo_of_one(with_steps(trial)), sizes=STEPS),
    Job("undo-added", "`undo` of one file, among added files", lambda trial: undo_of_one(with_files(trial)),
        sizes=FILES),
    Job("stat-memory", "Peak memory of `diff --stat`, by each file's MiB", memory_of_stat, Unit.BYTES, needs=("time",),
        sizes=(EMPTY, 200)),
), only=("agentsentry",))
