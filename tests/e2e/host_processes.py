"""Looking at our processes from the host."""

import time
from pathlib import Path

SENTRY = "agentsentry-krn"


def until(condition, seconds=30):
    """Waits for a true value, and gives it."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return value


def status(path):
    """The fields of a `status` file in /proc, or nothing if the process has gone."""
    try:
        lines = Path(path, "status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def children(pid):
    """The name of each child, by pid."""
    found = {int(path.name): status(path) for path in Path("/proc").glob("[0-9]*")}
    return {child: fields["Name"] for child, fields in found.items() if fields.get("PPid") == str(pid)}


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


def sentry_of(launcher):
    return next(pid for pid, name in children(launcher.pid).items() if name == SENTRY)


def is_alive(pid):
    return status(f"/proc/{pid}").get("State", "Z")[0] not in "ZX"


def thread_states(pid):
    return {status(path).get("State", "X")[0] for path in Path(f"/proc/{pid}/task").iterdir()}
