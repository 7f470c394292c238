"""Measure agentsentry beside no sandbox, bubblewrap and gVisor, and print the figures as Markdown.

The runners take turns, and their outputs must agree. The first runner's figure is a median. The others' are times
its cost: the median of the turns, with the quartiles in brackets.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from . import tables
from .groups import GROUPS
from .jobs import SOURCES, Failure, Group, Site
from .measure import Result, measure
from .runners import GUEST_ENV, Agentsentry, Bubblewrap, Gvisor, Native, Runner

DEFAULT_RUNNERS = ("native", "bubblewrap", "agentsentry", "ptrace", "gvisor")
OUR_FLAGS: dict[str, tuple[str, ...]] = {
    "agentsentry": (), "ptrace": ("--platform", "ptrace"), "no-fast-path": ("--no-fast-path",)}
ISOLATED = "AGENTSENTRY_BENCH_ISOLATED"


def parse_options() -> argparse.Namespace:
    names = "\n".join(f"  {group.name:10} {' '.join(job.name for job in group.jobs)}" for group in GROUPS)
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, epilog=f"groups and jobs:\n{names}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="GROUP|JOB", help="default: all")
    parser.add_argument("--runners", type=lambda text: text.split(","), metavar="A,B",
                        help=f"default: {','.join(DEFAULT_RUNNERS)}; there is also no-fast-path")
    parser.add_argument("--turns", type=int, metavar="N", help="default: three or more, as time allows")
    parser.add_argument("--quick", action="store_true", help="one turn on small inputs, to see that it all works")
    parser.add_argument("--program", type=Path, default=SOURCES.parent / "build/agentsentry", metavar="PATH")
    parser.add_argument("--runsc", type=Path, metavar="PATH",
                        help="a gVisor with the systrap platform, which needs root; without it, gVisor is left out")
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
    for program in options.program, options.runsc:
        if program and not os.access(program, os.X_OK):
            parser.error(f"{program} is not a program")
    return options


def chosen_groups(names: list[str]) -> list[Group]:
    groups = [replace(group, jobs=tuple(job for job in group.jobs if not names or {group.name, job.name} & {*names}))
              for group in GROUPS]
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


def run_group(group: Group, site: Site, runners: list[Runner], turns: int | None) -> list[Result]:
    """Prints each row as it comes. A job that fails is reported and left out."""
    results = []
    print(tables.heading(group, [runner.name for runner in runners]), flush=True)
    for job in group.jobs:
        try:
            results.append(measure(job, site, runners, turns, group.seconds))
            print(tables.job_row(results[-1]), flush=True)
        except Failure as failure:
            print(f"bench: {job.name}: {failure}", file=sys.stderr)
    if group.has_mean and len(results) > 1:
        print(tables.mean_row(results))
    print()
    return results


def main() -> int:
    options = parse_options()
    isolate()
    groups = chosen_groups(options.names)
    with tempfile.TemporaryDirectory(prefix="agentsentry-bench.", dir="/var/tmp") as folder:
        scratch = Path(folder)
        site = Site(scratch / "workspace", options.quick)
        runners = [make_runner(name, options, scratch) for name in dict.fromkeys(options.runners)]
        site.workspace.mkdir()
        (scratch / "tmp").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", scratch / "tmp"], check=True)
        try:
            results = [run_group(group, site, runners, options.turns or options.quick or None) for group in groups]
        finally:
            subprocess.run(["umount", "--lazy", scratch / "tmp"], check=True)
    return 0 if all(len(done) == len(group.jobs) for group, done in zip(groups, results)) else 1


if __name__ == "__main__":
    sys.exit(main())
