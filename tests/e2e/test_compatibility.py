"""What the syscall table claims is documented, and tested."""

import json
import re
import runpy
import subprocess

import pytest

from conftest import REPOSITORY, built_test


@pytest.fixture(scope="module")
def rows(program):
    return json.loads(subprocess.check_output([program, "syscalls", "--json"]))


def test_the_page_is_current(program):
    document = runpy.run_path(str(REPOSITORY / "syscalls/document.py"))
    assert document["PAGE"].read_text() == document["current_page"](program), "run syscalls/document.py"


def test_every_call_of_linux_has_a_row(rows):
    numbers = {row["number"] for row in rows}
    assert set(range(max(numbers))) - numbers == set(range(337, 424))  # which x86-64 leaves unused


def test_every_gap_has_a_note(rows):
    notes = {row["name"]: row["note"] for row in rows}
    for row in rows:
        if row["support"] != "full":
            other = re.fullmatch(r"as (\w+)", row["note"])
            assert notes[other[1] if other else row["name"]], row["name"]


def test_the_syscall_tests_make_every_call_that_is_full_or_partial(box, rows):
    unseen = {row["name"] for row in rows if row["support"] in ("full", "partial")}
    trace = box.top / "trace.jsonl"
    for source in sorted((REPOSITORY / "tests/syscalls").glob("*.c")):
        flags = ["--rm", "-u", "0", "--cap-add", "SYS_ADMIN", "-e", "TEST_IN_SANDBOX=1",
                 "--trace=" + ",".join(unseen or ["exit"]), "--trace-file", trace]
        done = box.run(built_test(box, source.stem), flags=flags)
        assert done.returncode == 0, done.stdout + done.stderr
        unseen -= {json.loads(line)["syscall"] for line in trace.read_text().splitlines()}
    assert not unseen
