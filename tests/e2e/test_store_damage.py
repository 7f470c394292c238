"""A flipped bit, or a cut, at any offset of any file of a store. tests/unit/held_store.c tries every offset too."""

import re
import shutil

import pytest
from stores import clear, describe, on_host, sandboxes, succeed

NAME = "job"
FLAGS = ["--name", NAME, "--hide", "private"]
OLD = {"edited": "old\n", "gone": "old\n", "landed": "old\n", "private": "secret\n"}
APPLIED = OLD | {"landed": "new\n"}
NEW = {"edited": "old\nnew\n", "landed": "new\n", "folder/added": "added\n", "last": "last\n", "open": "open\n",
       "folder/open": "inner\n", "private": "secret\n"}
SHOW = f"for name in {' '.join(sorted({*OLD, *NEW} - {'private'}))}; do echo $name=$(cat $name); done"
KINDS = {"record": "record|seen|history|open-.*/about", "hidden": "hidden", "event": ".*/event",
         "table": "layers/.*/table",
         "index": ".*/index", "content": r"layers/.*/\d+", "undo": "undo-.*", "journal": "open-.*/1"}
PARTS = 8
SAMPLES = 8


class Store:
    """Three steps, an apply of one file, and a run that was killed."""

    def __init__(self, box):
        self.box, self.folder, self.whole = box, sandboxes(box) / NAME, box.top / "whole"
        self.fill(OLD)
        box.sh("echo new >>edited; echo new >landed", flags=FLAGS)
        box.sh("rm gone; mkdir folder; echo added >folder/added", flags=FLAGS)
        succeed(box, "apply", NAME, "--", "landed")
        box.sh("echo last >last", flags=FLAGS)
        run = box.start("run", *FLAGS, "--", "sh", "-c", "echo open >open; echo inner >folder/open; echo; sleep 600")
        run.stdout.readline()
        succeed(box, "diff", NAME)
        run.kill()
        run.wait()
        shutil.copytree(self.folder, self.whole, ignore=shutil.ignore_patterns("control"))
        self.patch, self.shown = succeed(box, "diff", NAME), box.run("sh", "-c", SHOW, flags=FLAGS).stdout

    def fill(self, files):
        clear(self.box.work)
        for name, text in files.items():
            (self.box.work / name).write_text(text)

    def files(self):
        return {path: entry[1].decode() for path, entry in describe(self.box.work).items() if entry[1] is not None}

    def list_faults(self, kind):
        names = sorted(name for name, entry in describe(self.whole).items()
                       if entry[1] and re.fullmatch(KINDS[kind], name))
        return [(name, offset, cuts) for name in names for cuts in (False, True)
                for offset in range((self.whole / name).stat().st_size)]

    def spoil(self, name, offset, cuts):
        print(name, "cut" if cuts else "flipped", offset)
        self.fill(APPLIED)
        shutil.rmtree(self.folder)
        shutil.copytree(self.whole, self.folder)
        content = bytearray((self.whole / name).read_bytes())
        content[offset] ^= 1 << offset % 8
        (self.folder / name).write_bytes(content[:offset] if cuts else content)

    def is_whole(self, arguments, has_right_outcome, may_be_silent=False):
        """Runs a command, which must do all that it would have done, or say why not."""
        done = self.box.cli(*arguments)
        assert done.returncode in (0, 1, 125) and "secret" not in done.stdout, done.stderr
        is_right = has_right_outcome(done)
        assert (is_right and done.returncode == 0) or may_be_silent or "damaged" in done.stderr, done.stderr
        return is_right

    def check(self, name, offset, cuts):
        self.spoil(name, offset, cuts)
        # A journal that ends between two frames is what an earlier kill would have left.
        may_be_silent = cuts and bool(re.fullmatch(KINDS["journal"], name))
        self.is_whole(["diff", NAME], lambda done: done.stdout == self.patch, may_be_silent)
        self.is_whole(["run", *FLAGS, "--", "sh", "-c", SHOW], lambda done: done.stdout == self.shown, may_be_silent)
        self.is_whole(["apply", NAME], lambda done: self.files() == NEW, may_be_silent)
        files = self.files()
        missed = [path for path in {*files, *NEW} if files.get(path) != NEW.get(path)]
        assert all(files.get(path) == APPLIED.get(path) for path in missed)
        assert cuts or len(missed) <= 1, missed
        if files != APPLIED:
            succeed(self.box, "apply", "--undo", NAME)
            assert self.files() == APPLIED
        if name.startswith("undo-"):
            self.is_whole(["apply", "--undo", NAME], lambda done: self.files() == OLD)
            assert self.files() in (OLD, APPLIED)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_harmless_or_reported(box, kind):
    store = Store(box)
    faults = store.list_faults(kind)
    assert faults
    for fault in faults[::len(faults) // SAMPLES + 1]:
        store.check(*fault)


@pytest.mark.long
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("kind", KINDS)
def test_damage_at_every_offset(box, kind, part):
    store = Store(box)
    for fault in store.list_faults(kind)[part::PARTS]:
        store.check(*fault)


def test_markers_never_show_a_hidden_file(box):
    on_host(box, "echo secret >private")
    box.sh("echo mine >private", flags=FLAGS)
    assert box.sh("cat private", flags=[*FLAGS, "--on-conflict=markers"]) == "mine\n"


@pytest.mark.parametrize("host", [":", "ln .env ../other-name"])
def test_file_of_secrets_stays_masked_once_its_mode_has_landed(box, host):
    on_host(box, f"echo API_TOKEN=Zq8vK2mXp4Lw9RtY >.env; {host}")
    box.sh("chmod 600 .env")
    succeed(box, "apply")
    assert "Zq8v" not in box.sh("cat .env")
    assert on_host(box, "stat -c %a .env; grep -rl Zq8v ../state || true") == "600\n"
