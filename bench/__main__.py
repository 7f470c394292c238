"""Measure agentsentry beside no sandbox, bubblewrap and gVisor, and print the figures as Markdown.

The runners take turns, and their outputs must agree. The first runner's figure is a median. The others' are times
its cost: the median of the turns, with the quartiles in brackets.

Start-up and the everyday jobs get a second table, a study of the first of our own runners against the first runner: the
whole machine's CPU time, so keep it quiet; the time on one core and beside a CPU hog; traps and file-gofer requests.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import replace
from pathlib import Path

from . import tables
from .chart import chart
from .groups import GROUPS
from .groups.everyday import EVERYDAY
from .jobs import SOURCES, Failure, Group, Job, Site, Trial
from .measure import LEAST_TURNS, Effort, Result, prepared, take_turns
from .record import machine, run_record
from .runners import GUEST_ENV, Agentsentry, Bubblewrap, Gvisor, Native, Runner
from .study import Study, study

DEFAULT_RUNNERS = ("native", "bubblewrap", "agentsentry", "ptrace", "gvisor")
OUR_FLAGS: dict[str, tuple[str, ...]] = {
    "agentsentry": (), "ptrace": ("--platform", "ptrace"), "no-fast-path": ("--no-fast-path",)}
ISOLATED = "AGENTSENTRY_BENCH_ISOLATED"


def parse_options() -> argparse.Namespace:
    names = "\n".join(textwrap.fill(" ".join(job.name for job in group.jobs), 100, break_on_hyphens=False,
                                    initial_indent=f"  {group.name:11}", subsequent_indent=" " * 13)
                      for group in GROUPS)
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, epilog=f"groups and jobs:\n{names}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="GROUP|JOB", help="default: all")
    parser.add_argument("--runners", type=lambda text: text.split(","), metavar="A,B",
                        help=f"default: {','.join(DEFAULT_RUNNERS)}; there is also no-fast-path")
    effort = parser.add_mutually_exclusive_group()
    effort.add_argument("--turns", type=int, metavar="N", help="default: three or more, as time allows")
    effort.add_argument("--seconds", type=float, metavar="S",
                        help="one turn, and more until a job has had this long under a condition")
    parser.add_argument("--no-study", action="store_true", help="leave out the second tables")
    parser.add_argument("--quick", action="store_true", help="one turn on small inputs, to see that it all works")
    parser.add_argument("--program", type=Path, default=SOURCES.parent / "build/agentsentry", metavar="PATH")
    parser.add_argument("--runsc", type=Path, metavar="PATH",
                        help="a gVisor with the systrap platform, which needs root; without it, gVisor is left out")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample and ratio there")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the everyday jobs there, as SVG")
    options = parser.parse_args()

    known = {item.name for group in GROUPS for item in group.jobs} | {group.name for group in GROUPS}
    options.runners = options.runners or [name for name in DEFAULT_RUNNERS if name != "gvisor" or options.runsc]
    for name in set(options.names) - known:
        parser.error(f"no group or job is called {name!r}; --help lists them")
    for name in set(options.runners) - {*DEFAULT_RUNNERS, *OUR_FLAGS}:
        parser.error(f"no runner is called {name!r}; --help lists them")
    if "gvisor" in options.runners and not (options.runsc and os.geteuid() == 0):
        parser.error("gvisor needs --runsc and root")
    if options.turns is not None and options.turns < 1:
        parser.error("--turns must be 1 or more")
    if options.seconds is not None and not options.seconds > 0:
        parser.error("--seconds must be more than 0")
    for program in options.program, options.runsc:
        if program and not os.access(program, os.X_OK):
            parser.error(f"{program} is not a program")
    for file in options.json, options.chart:
        if file and (file.is_dir() or not os.access(file.parent, os.W_OK)):
            parser.error(f"{file} cannot be written")
    options.runners = list(dict.fromkeys(options.runners))
    options.groups = chosen_groups(options.names, options.runners)
    if not options.groups:
        parser.error("those jobs do not run under those runners")
    if options.chart and (len(options.runners) < 2 or all(group.name != EVERYDAY.name for group in options.groups)):
        parser.error("--chart needs an everyday job and two runners")
    return options


def chosen_groups(names: list[str], runners: list[str]) -> list[Group]:
    groups = [replace(group, jobs=tuple(job for job in group.jobs if not names or {group.name, job.name} & {*names}))
              for group in GROUPS if not group.only or {*group.only} & {*runners}]
    return [group for group in groups if group.jobs]


def isolate() -> None:
    """Starts again with a loopback and mounts of its own, so that servers and the tmpfs meet nobody else's."""
    if ISOLATED not in os.environ:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvpe("unshare", ["unshare", *as_root, "--net", "--mount", *sys.orig_argv], os.environ | {ISOLATED: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], env=GUEST_ENV, check=True)


def make_runner(name: str, options: argparse.Namespace, scratch: Path) -> Runner:
    if name == "native":
        return Native(scratch / "tmp")
    if name == "bubblewrap":
        return Bubblewrap()
    if name == "gvisor":
        return Gvisor(options.runsc.resolve(), scratch / "bundles")
    return Agentsentry(name, options.program.resolve(), scratch / "state", OUR_FLAGS[name])


def effort_for(job: Job, group: Group, options: argparse.Namespace) -> Effort:
    if options.turns:
        return Effort(options.turns, 0)
    if options.quick or job.is_slow:
        return Effort(1, 0)
    return Effort(1, options.seconds) if options.seconds else Effort(LEAST_TURNS, group.seconds)


def run_group(group: Group, site: Site, runners: list[Runner],
              options: argparse.Namespace) -> tuple[list[Result], list[Study]]:
    """Prints each row as it comes. A job that fails is reported and left out."""
    results, studies, start = [], [], time.monotonic()
    runners = [runner for runner in runners if not group.only or runner.name in group.only]
    studied = next((runner for runner in runners[1:] if runner.name in OUR_FLAGS and not options.no_study), None)
    print(tables.heading(group.title, [runner.name for runner in runners]), flush=True)
    for job in group.jobs:
        effort = effort_for(job, group, options)
        try:
            with prepared(job, site, runners[0]):
                result = take_turns(job, site, runners, effort)
                if studied and job.command:
                    studies.append(study(result, Trial(site, studied, 1), runners[0], effort))
            results.append(result)
            print(tables.job_row(result), flush=True)
        except Failure as failure:
            print(f"bench: {job.name}: {failure}", file=sys.stderr)
    if group.has_mean and len(results) > 1:
        print(tables.mean_row(results))
    if studies:
        print(f"\n{tables.study_table(group, studies)}")
    print(flush=True)
    print(f"bench: {group.name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return results, studies


def main() -> int:
    options = parse_options()
    isolate()
    print(f"Measured on {machine()}.\n")
    with tempfile.TemporaryDirectory(prefix="agentsentry-bench.", dir="/var/tmp") as folder:
        scratch = Path(folder)
        site = Site(scratch / "workspace", options.quick)
        runners = [make_runner(name, options, scratch) for name in options.runners]
        site.workspace.mkdir()
        (scratch / "tmp").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", scratch / "tmp"], check=True)
        try:
            results = {group: run_group(group, site, runners, options) for group in options.groups}
        finally:
            subprocess.run(["umount", "--lazy", scratch / "tmp"], check=True)
    if options.json:
        options.json.write_text(json.dumps(run_record(results), indent=1) + "\n")
    for group, (done, _) in results.items():
        if options.chart and group.name == EVERYDAY.name and done:
            options.chart.write_text(chart(group.title, done))
    return 0 if all(len(done) == len(group.jobs) for group, (done, _) in results.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
