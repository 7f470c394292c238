#!/usr/bin/env python3
"""Show that start-up and `diff` do not depend on a workspace's size, and that `diff` and `apply` grow linearly.

usage: review.py [--files N] AGENTSENTRY

N is the largest count of files, 100,000 unless told. The workspaces are made under /var/tmp.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FILES_PER_FOLDER = 100
RUNS = 15
APPEND_TO_ALL = """
import os
for folder, _, names in os.walk("."):
    for name in names:
        with open(f"{folder}/{name}", "a") as file:
            file.write("changed\\n")
"""


class Workspace:
    def __init__(self, program: Path, top: Path, files: int) -> None:
        self.program, self.path = program, top / "work"
        self.env = os.environ | {"XDG_STATE_HOME": str(top / "state")}
        for number in range(files):
            folder = self.path / str(number // FILES_PER_FOLDER)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / str(number)).write_text(f"line of file {number}\n" * 20)
        os.sync()

    def seconds(self, *arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([self.program, *arguments], cwd=self.path, env=self.env, check=True, stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    def median_ms(self, *arguments: str) -> float:
        return 1000 * statistics.median(self.seconds(*arguments) for _ in range(RUNS))


def measure(program: Path, files: int) -> str:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top:
        workspace = Workspace(program, Path(top), files)
        start_up = workspace.median_ms("run", "--", "true")
        workspace.seconds("run", "--", "sh", "-c", "echo changed >>0/0")
        one_change = workspace.median_ms("diff")
        workspace.seconds("run", "--", "/usr/bin/python3", "-c", APPEND_TO_ALL)
        os.sync()
        diff, apply = workspace.seconds("diff"), workspace.seconds("apply")
    return f"| {files:,} | {start_up:.1f} ms | {one_change:.1f} ms | {diff:.2f} s | {apply:.2f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("program", type=Path)
    options = parser.parse_args()
    print("| Files | `run -- true` | `diff`, one changed | `diff`, all changed | `apply`, all changed |")
    print("|--:|--:|--:|--:|--:|")
    for files in 100, options.files // 10, options.files:
        print(measure(options.program.resolve(), files), flush=True)


if __name__ == "__main__":
    main()
