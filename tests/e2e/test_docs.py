"""Every relative link, anchor and source path in the Markdown files exists, and so does each page that code names."""
import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from conftest import REPOSITORY

FENCED = re.compile(r"^ *```.*?^ *```", re.M | re.S)
CODE = re.compile(r"`([^`]+)`")
LINK = re.compile(r"\]\(<?([^)\s>]+)|^\[[^]]+\]: +(\S+)", re.M)
SOURCE_PATH = re.compile(r"[\w.][\w.*-]*(/[\w.*-]*)+")
NOT_OURS = re.compile(r"build.*|node_modules|__pycache__|\.(?!ci$).*")
PLACEHOLDER = re.compile(r"\b[A-Z]{2,}\b(?!\.md)")


def files_of(top):
    """Without asking git, so that it works in an unpacked archive too."""
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not NOT_OURS.fullmatch(name)]
        yield from (Path(folder, name) for name in names)


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them."""
    anchors = set()
    for heading in re.findall(r"^#+ +(.*)", prose_of(page), re.M):
        slug = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).strip().lower()).replace(" ", "-")
        anchor, repeats = slug, 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        anchors.add(anchor)
    return anchors


def broken_links(page):
    for inline, reference in LINK.findall(CODE.sub("", prose_of(page))):
        link = inline or reference
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if re.match(r"\w+:", link):
            continue
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target)):
            yield link


def missing_paths(page, top):
    """A source path begins with one of our folders, or ends as C does. One with a name in capitals is a pattern."""
    for word in " ".join(CODE.findall(prose_of(page))).split():
        path = word.removeprefix("./")
        if not SOURCE_PATH.fullmatch(path) or PLACEHOLDER.search(path) or path.startswith(("build", ".git/", "../")):
            continue
        if (top / path.split("/")[0]).is_dir() or path.endswith((".c", ".h")):
            if not any(top.glob(path.rstrip("/"))):
                yield word


def faults_of(top):
    faults = []
    for file in files_of(top):
        if file.suffix == ".md":
            found = [*broken_links(file), *missing_paths(file, top)]
        elif file.name != Path(__file__).name:
            named = re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text(errors="replace"))
            found = [page for page in named if not (top / page).exists()]
        else:
            continue
        faults += [f"{file.relative_to(top)}: {fault}" for fault in found]
    return faults


def test_no_link_or_path_is_broken():
    assert faults_of(REPOSITORY) == []


def test_every_page_is_in_its_index():
    for index, folder in ("README.md", "docs"), ("docs/internals/README.md", "docs/internals"):
        index = REPOSITORY / index
        linked = {index.parent / link for link, _ in LINK.findall(index.read_text())}
        assert set((REPOSITORY / folder).glob("*.md")) - linked - {index} == set()


@pytest.mark.parametrize("name, text, fault", [
    ("docs/a.md", "[a](b.md#the---flag-of-run) [a](b.md#twice-1) [a](../base/a.c) [a](https://example.test/a)", None),
    ("docs/a.md", "`base/a.c`, `base/*.c`, `base/NAME.c`, `base/`, `/etc/a.c`, `pts/`", None),
    ("docs/a.md", "`[a](gone.md)`\n```\n[a](gone.md)\n```", None),
    ("docs/a.md", "[a\nlink](gone.md)", "gone.md"),
    ("docs/a.md", "[a]: gone.md", "gone.md"),
    ("docs/a.md", "[`a`](b.md#gone)", "b.md#gone"),
    ("docs/a.md", "[a](b.md#comment)", "b.md#comment"),
    ("docs/a.md", "# Here\n[a](#here) [a](#twice)", "#twice"),
    ("docs/a.md", "`base/gone.c`", "base/gone.c"),
    ("docs/a.md", "`base/gone/`", "base/gone/"),
    ("docs/a.md", "`gone/a.h`", "gone/a.h"),
    ("docs/a.md", "`cat base/gone`", "base/gone"),
    ("base/b.c", "/* See docs/b.md and docs/gone.md. */", "docs/gone.md"),
])
def test_the_check_finds_what_is_broken_and_nothing_else(tmp_path, name, text, fault):
    other_page = "# The `--flag` of run\n## Twice\n## Twice\n```sh\n# comment\n```\n"
    for path, content in {"base/a.c": "", "docs/b.md": other_page, name: text}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(content)
    assert faults_of(tmp_path) == ([f"{name}: {fault}"] if fault else [])
