#!/usr/bin/env python3
"""Rewrites the tables of docs/compatibility.md from the syscall table: syscalls/document.py build/agentsentry"""

import json
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/compatibility.md"
MARK = "<!-- The rest is written by syscalls/document.py. -->\n"
WIDTH = 120

Row = dict[str, str]


def names(rows: list[Row]) -> str:
    return ", ".join(f"`{row['name']}`" for row in rows)


def table(rows: list[Row], heading: str) -> str:
    """Calls with the same note share a line, as does a call whose note is "as OTHER"."""
    notes = {f"as {row['name']}": row["note"] for row in rows}
    lines: dict[str, list[Row]] = {}
    for row in rows:
        lines.setdefault(notes.get(row["note"], row["note"]), []).append(row)
    body = [f"| {names(calls)} | {note} |".replace("*", r"\*") for note, calls in lines.items()]
    return "\n".join([f"| Calls | {heading} |", "|---|---|", *body])


def generated(rows: list[Row]) -> str:
    def marked(*support: str) -> list[Row]:
        return sorted((row for row in rows if row["support"] in support), key=lambda row: row["name"])

    counts = Counter(row["support"] for row in rows)
    sections = [
        "## Syscalls",
        f"Of Linux's {len(rows)} syscalls on x86-64, {counts['full']} are full, {counts['partial']} are partial and "
        f"{counts['refused'] + counts['none']} are left out.\n`agentsentry syscalls` prints the same list.",
        "### Partial", table(marked("partial"), "What is missing"),
        "### Left out", table(marked("refused", "none"), "Why, or what to use"),
        "### Full", textwrap.fill(names(marked("full")), WIDTH),
    ]
    return "\n" + "\n\n".join(sections) + "\n"


def current_page(program: str) -> str:
    rows = json.loads(subprocess.check_output([program, "syscalls", "--json"]))
    return PAGE.read_text().partition(MARK)[0] + MARK + generated(rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    PAGE.write_text(current_page(sys.argv[1]))
