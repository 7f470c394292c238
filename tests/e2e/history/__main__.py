"""python3 -m history PROGRAM FIRST COUNT [WORKERS]: plays the sequences from the seed FIRST on, and prints failures."""

import multiprocessing
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from .sequence import Sequence
from .world import World, build_tools

MOST_FAILURES = 20


def play(tools, top, seeds):
    world, failures = World(tools, top), 0
    for seed in seeds:
        try:
            with world:
                Sequence(world, seed).play()
        except Exception as error:  # a fault of the test needs its seed as much as one of the program
            cause = error if isinstance(error, AssertionError) and error.args else traceback.format_exc()
            sys.stdout.write("\n".join([f"=== seed {seed}: {cause}", *world.script, "", ""]))
            sys.stdout.flush()
            if (failures := failures + 1) == MOST_FAILURES:
                break
    sys.exit(bool(failures))


def main(program, first, count, workers=1):
    scratch = Path(tempfile.mkdtemp(prefix="agentsentry-test.", dir="/var/tmp"))
    seeds = range(first, first + count)
    try:
        scratch.chmod(0o755)
        tools = Path(tempfile.mkdtemp(dir=scratch))
        build_tools(tools, program)
        shares = [seeds[index * count // workers:(index + 1) * count // workers] for index in range(workers)]
        processes = [multiprocessing.get_context("fork").Process(
            target=play, args=(tools, Path(tempfile.mkdtemp(dir=scratch)), share)) for share in shares]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        return any(process.exitcode for process in processes)
    finally:
        shutil.rmtree(scratch)


sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
