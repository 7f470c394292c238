"""Start-up, and the jobs of `everyday.sh`, timed from outside."""

import shutil
from contextlib import contextmanager
from typing import Iterator

from ..jobs import SOURCES, Group, Job, Site, timed

SCRIPT = "everyday.sh"


def scripted(name: str, title: str, *needs: str) -> Job:
    @contextmanager
    def prepared(site: Site) -> Iterator[None]:
        shutil.copy(SOURCES / SCRIPT, site.workspace)
        timed([f"./{SCRIPT}", "prepare", name], site.workspace)
        yield

    return Job(name, title, lambda trial: trial.run([f"./{SCRIPT}", "run", name]), needs=needs, setting=prepared)


START_UP = Group("start-up", "Start-up", seconds=6, jobs=(
    Job("true", "`/bin/true`", lambda trial: trial.run(["/bin/true"])),
))

EVERYDAY = Group("everyday", "Everyday jobs, start-up included", seconds=12, has_mean=True, jobs=(
    scripted("import", "Python imports", "python3"),
    scripted("status", "`git status`", "git", "python3"),
    scripted("grep", "`grep -r`", "git", "python3"),
    scripted("build", "C build, `make -j2`", "gcc", "make"),
    scripted("shell", "200 shell pipelines"),
    scripted("unpack", "`tar`, `find`, `rm`", "git", "python3"),
    scripted("node", "Node, 500 modules", "node"),
    scripted("sqlite", "SQLite, 1,000 commits", "sqlite3"),
    scripted("clone", "`git clone`", "git", "python3"),
    scripted("configure", "`./configure`", "autoconf", "gcc"),
    scripted("cargo", "Rust build, `cargo`", "cargo"),
))
