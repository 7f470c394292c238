"""Seeded sequences of runs, host edits, review commands, kills and a full disk, checked against a model.

- A run sees the model's tree, before a seal and after, in a lasting sandbox as in a fresh one, with true link counts.
- `undo` gives the tree of the step before, and each `--undo` the tree before its command.
- `apply` changes exactly what `diff` showed, and `apply --undo` restores the host exactly.
- No line that either side wrote is lost, unless its own side overwrote it or a prune was announced.

$AGENTSENTRY_SEQUENCES sets how many are played, and $AGENTSENTRY_FIRST_SEED where they start. A failure prints its
seed and a bash script that repeats it. The model is in history/.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import BUILT_PROGRAM


@pytest.mark.parametrize("count", [200, pytest.param(10000, marks=pytest.mark.long)])
def test_sequences_agree_with_the_model(count):
    arguments = [BUILT_PROGRAM.resolve(), os.environ.get("AGENTSENTRY_FIRST_SEED", 0),
                 os.environ.get("AGENTSENTRY_SEQUENCES", count), len(os.sched_getaffinity(0))]
    done = subprocess.run([sys.executable, "-B", "-m", "history", *map(str, arguments)], cwd=Path(__file__).parent,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        pytest.fail(done.stdout, pytrace=False)
