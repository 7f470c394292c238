"""The checks of the code's structure, .ci/check-layers and .ci/check-waits, on small trees that break their rules."""
import json
import subprocess
from pathlib import Path

import pytest

CHECKS = Path(__file__).parents[2] / ".ci"

ORDERED_TREE = {
    ".ci/layers": "base\nextra\nsentry: base\n    low\n    high\n",
    "base/base.h": "",
    "extra/extra.h": "",
    "sentry/low/low.c": '#include "base/base.h"\nint low;\n',
    "sentry/low/x86_64/low.h": "",
    "sentry/high/high.h": '#include "sentry/low/x86_64/low.h"\n',
    "sentry/high/high.c": "extern int low;\nint high(void) { return low; }\n",
}

WAITS = """
void fiber_park(void);
static void waits(void) { fiber_park(); }
static void quick(void) {}
struct ops { void (*wake)(void); MAY_WAIT void (*sync)(void); };
struct ops table = { .wake = quick, .sync = waits };
void start(MAY_WAIT void (*body)(void));
void watch(void (*ready)(void));
"""


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def faults_of(check, top):
    result = subprocess.run([CHECKS / check, "build"], cwd=top, capture_output=True, text=True)
    assert result.returncode == (1 if result.stderr else 0) and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def layer_faults(top, changes):
    write(top, ORDERED_TREE | changes)
    subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    for source in "sentry/low/low.c", "sentry/high/high.c":
        made = top / "build/CMakeFiles/sentry.dir" / f"{source}.o"
        made.parent.mkdir(parents=True)
        subprocess.run(["cc", "-I.", "-c", source, "-o", made], cwd=top, check=True)
    return faults_of("check-layers", top)


def wait_faults(top, code, header=""):
    commands = [{"file": str(top / "unit.c"), "command": "cc -c unit.c"}]
    write(top, {"unit.h": header, "unit.c": '#include "unit.h"' + WAITS + code,
                "build/compile_commands.json": json.dumps(commands)})
    return faults_of("check-waits", top)


def test_an_ordered_tree_passes(tmp_path):
    assert layer_faults(tmp_path, {}) == ""


@pytest.mark.parametrize("file, text, fault", [
    ("base/new.h", '#include "extra/extra.h"', "base/new.h includes extra/extra.h, of a higher folder"),
    ("sentry/low/new.h", '#include "sentry/high/high.h"', "includes sentry/high/high.h, of a higher folder"),
    ("sentry/low/new.h", '#include "../high/high.h"', "includes sentry/high/high.h, of a higher folder"),
    ("sentry/low/new.h", "#include <sentry/high/high.h>", "includes sentry/high/high.h, of a higher folder"),
    ("sentry/low/new.h", '#include "extra/extra.h"', "does not list for sentry/"),
    ("new/new.h", "", "new/ has no line"),
    ("sentry/low/new/new.h", "", "sentry/low/new/ has no line"),
    ("sentry/low/low.c", "int high(void);\nint low(void) { return high(); }", "needs high from sentry/high/high.c"),
])
def test_a_break_of_the_order_is_named(tmp_path, file, text, fault):
    assert fault in layer_faults(tmp_path, {file: text})


def test_waiting_where_it_is_declared_passes(tmp_path):
    assert wait_faults(tmp_path, """
        static void syncs(void) { if (table.sync && table.sync != waits) table.sync(); }
        static void wakes(void) { table.wake(); }
        static MAY_WAIT void (*const bodies[])(void) = { [1] = waits };
        void f(int i) { start(syncs); start(i ? table.sync : bodies[i]); table.sync = syncs; watch(wakes); }
    """) == ""


@pytest.mark.parametrize("code, way", [
    ("struct ops bad = { .wake = waits };", "waits -> fiber_park"),
    ("struct ops bad = { waits };", "waits -> fiber_park"),
    ("struct ops bad[] = { [1] = { .wake = &waits } };", "waits -> fiber_park"),
    ("void f(void) { table.wake = waits; }", "waits -> fiber_park"),
    ("void f(int i) { watch(i ? quick : waits); }", "waits -> fiber_park"),
    ("void *f(void) { return (void *)waits; }", "waits -> fiber_park"),
    ("void f(void) { void (*copy)(void) = table.sync; }", "(ops.sync)"),
    ("void f(void) { table.wake = table.sync = quick; }", "(ops.sync)"),
    ("void start(void (*body)(void)) { watch(body); }", "(start.body)"),
    ("void g(void) { table.sync(); } void f(void) { watch(g); }", "g -> (ops.sync)"),
    ("void end(int *i) { waits(); } void g(void) { __attribute__((cleanup(end))) int i; } void f(void) { watch(g); }",
     "g -> end -> waits -> fiber_park"),
    ("/* Never waits. */\nvoid f(void);\nvoid f(void) { waits(); }", "f -> waits -> fiber_park"),
])
def test_a_way_to_a_wait_is_named(tmp_path, code, way):
    assert f"but waits: {way}\n" in wait_faults(tmp_path, code)


def test_a_header_promises_for_all_its_functions(tmp_path):
    faults = wait_faults(tmp_path, "void f(void) { waits(); }", "/* Nothing here parks. */\n\nvoid f(void);\n")
    assert "unit.h:3: f is said never to wait" in faults
