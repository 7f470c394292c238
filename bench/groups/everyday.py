"""Start-up, and the jobs of `everyday.sh`, timed from outside."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator

from ..jobs import SOURCES, Group, Job, Site, timed

SCRIPT = "everyday.sh"


def command_job(name: str, title: str, *command: str) -> Job:
    return Job(name, title, lambda trial: trial.run(command), command=command)


def scripted(name: str, title: str, *needs: str) -> Job:
    @contextmanager
    def prepared(site: Site) -> Iterator[None]:
        shutil.copy(SOURCES / SCRIPT, site.workspace)
        shutil.copytree(SOURCES / "programs", site.workspace / "programs", dirs_exist_ok=True)
        timed([f"./{SCRIPT}", "prepare", name], site.workspace)
        yield

    return replace(command_job(name, title, f"./{SCRIPT}", "run", name), needs=needs, setting=prepared)


START_UP = Group("start-up", "Start-up", seconds=6, jobs=(
    command_job("true", "`/bin/true`", "/bin/true"),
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

RUNTIMES = Group("runtimes", "Go, musl and a static shell, start-up included", seconds=12, has_mean=True, jobs=(
    scripted("go-build", "`go build` and `go vet`", "go"),
    scripted("gofmt", "`gofmt -l`", "go", "gofmt"),
    scripted("go-walk", "Hashing a tree in Go", "go", "git", "python3"),
    scripted("musl", "Hashing folders, dynamic musl", "musl-gcc", "git", "python3"),
    scripted("musl-static", "Hashing folders, static musl", "musl-gcc", "git", "python3"),
    scripted("busybox", "A script in static BusyBox", "busybox", "git", "python3"),
))
