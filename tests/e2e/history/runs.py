"""Runs, execs and git commands, and the checks of what a guest sees."""

import json
import re
from collections import Counter, namedtuple

from . import git
from .model import Held, are_related
from .session import Session
from .trees import (File, above, check_same, exactly, ignored_unit, is_folder, is_regular, is_within, marks, marks_in,
                    names_of, plain, plainly)

SHOW = "show .; show ~"
SIDES = ["host", "held", "markers"]

# A guest that is running, and what it began from.
Start = namedtuple("Start", "guest label side tree held host outlook")


def stays(start, tree, path):
    """Whether the next run must see just what this one left, after it touched that path."""
    file, held = tree.get(path), start.held.get(path)
    # A folder that the host has deleted goes with the last thing held in it.
    if not file and any(folder not in start.host for folder in above(path) if folder in tree):
        return False
    # A file that turns out to be unchanged has the host's other names again.
    if is_regular(file) and plain(file) == plain(start.host.get(path)) and start.host[path].links > 1:
        return False
    if not any(are_related(path, top) for top in start.outlook.open):
        return True
    # In a conflict, the host's side shows in a folder that is made again, and once the guest's side has gone. Copying a
    # moved file settles the conflict at its old name.
    return not (is_folder(file) or (held and (held.sources or held.is_open))) and (file or start.side == "host")


class Runs(Session):
    def start_lasting(self):
        self.world.lasting = self.cli("run", "-d", *self.world.run_flags(), "--", "sleep", "infinity").out.strip()

    def stop_lasting(self):
        self.cli("stop", "-t", "0", self.world.lasting)
        self.world.lasting = None

    def begin(self, side=None, may_be_blind=False, in_lasting=None, kill_at=0):
        """Starts a guest, with --on-conflict if it must, and checks what it sees."""
        outlook, label = self.model.outlook(self.host), self.mark("step")
        if in_lasting is None:
            in_lasting = bool(self.world.lasting) and self.chance.random() < 0.7
        # A guest that has listed and read nothing takes other ways through the sentry.
        is_blind = may_be_blind and not outlook.open and not outlook.any_mode and self.chance.random() < 0.5 and not (
            any(held.is_linked for held in self.model.held.values())
            or any(file.links > 1 and not is_folder(file) for file in self.host.values()))
        # In a lasting sandbox, a change rests on what an earlier command has read.
        is_blind &= not in_lasting or self.last_read in (None, self.host)
        self.last_read = self.host if in_lasting else self.last_read
        guest = self.world.begin_guest(label, side, in_lasting, kill_at)
        answer = guest.ask("" if is_blind else SHOW)
        if not answer:
            done = guest.end(may_die=True)
            self.hear(done)
            may_conflict = not side and (outlook.open or ".git/" in done.said)
            assert done.status == -9 or (may_conflict and "conflict in" in done.said), "it did not start"
            self.follow_yields(outlook)
            return self.begin(side or (self.chance.choice(SIDES) if done.status > 0 else None), in_lasting=in_lasting)
        assert not answer[1], answer[1]
        assert side or not outlook.conflicts, f"it started in spite of a conflict in {outlook.conflicts}"
        outlook = self.follow_yields(outlook)
        tree = {path: File(*file, inode=object()) for path, file in outlook.tree.items()} if is_blind else answer[0]
        if not is_blind:
            self.check_view(tree, outlook, side)
        return Start(guest, label, side, tree, self.model.held, self.host, outlook)

    def steps(self):
        return [step["command"][-1] if step["command"] else "" for step in
                json.loads(self.cli("log", "--json").out or '{"steps": []}')["steps"]]

    def follow_yields(self, outlook):
        """Where both sides have changed an ignored path, a run drops the held change, as a step of its own."""
        if not any(ignored_unit(path) for path in self.model.held if outlook.is_open(path)):
            return outlook
        for label in self.steps():
            named = re.fullmatch(r"\(the host's (.*) took the place of the held\)", label)
            if named and (label not in self.model.layers or outlook.open):
                units = named[1].removesuffix(" and more").split(", ")
                changes = {path: Held(is_open=True) for path in self.model.held if outlook.is_open(path)}
                if label not in self.model.layers and changes:
                    changes |= {path: None for path in changes if any(is_within(path, unit) for unit in units)}
                self.model.layers[label] = None
                self.model.discards.append(self.model.change(label, changes))
                self.model.discards[-1].label = None
        return self.model.outlook(self.host)

    def check_view(self, tree, outlook, side):
        found = {path: plain(file) for path, file in tree.items() if not outlook.is_open(path)}
        expected = {path: found[path] if path in outlook.any_mode and is_folder(found.get(path)) else file
                    for path, file in outlook.tree.items() if not outlook.is_open(path)}
        for path in outlook.conflicts if side in ("host", "held") else ():
            if not any(map(outlook.is_open, above(path))):
                found[path] = path in tree and (0, tree[path].text)
                expected[path] = 0, (self.host[path] if side == "host" else self.model.held[path].new)[1]
        check_same("a run does not see what the model has", found, expected)
        self.check_links(tree)
        self.recall_view(tree, outlook, side)

    def check_links(self, tree):
        names = Counter(file.inode for file in tree.values())
        folders = Counter(path.rpartition("/")[0] for path, file in tree.items() if is_folder(file))
        for path, file in tree.items():
            assert file.text != "UNREADABLE", f"{path} cannot be read"
            host = self.host.get(path)
            counts = [2 + folders[path]] if is_folder(file) else [names[file.inode], host and host.links]
            assert file.links in counts, f"{path} has the link count {file.links}, not {counts[0]}"

    def recall_view(self, tree, outlook, side):
        """A file that is merged for the run has a time of its own, and no other name."""
        view = exactly(tree)
        for path, held in self.model.held.items():
            if path in view and (outlook.is_open(path) or held.base != plain(self.host.get(path))):
                view[path] = plain(tree[path])
        earlier = self.views.setdefault((self.model.key(self.host), side), view)
        check_same("a run does not see what one saw before, of the same changes",
                   {path: file[:len(earlier.get(path, file))] for path, file in view.items()}, earlier)

    def act(self, start):
        """Has a guest change files. Gives its tree afterwards, and what it touched."""
        tree = {path: file._replace(origin=path) for path, file in start.tree.items()}

        def is_hosts(path):
            return path not in start.held and path in start.host and not is_folder(start.host[path])

        def is_clear(path):
            """Whether a change is known to reach its other names, or known not to."""
            held = start.held.get(path)
            return is_folder(tree[path]) or tree[path].links == 1 or not held or (
                held.is_linked and not start.outlook.is_open(path))

        operations, touched = self.choose(tree, "g", self.chance.randint(1, 4), is_hosts, is_clear)
        found, complaint = start.guest.ask("; ".join([*operations, SHOW]))
        assert not complaint, complaint
        check_same("a guest does not see what it has done", plainly(found), plainly(tree))
        self.check_links(found)
        for path, file in tree.items():
            assert file.mtime in (None, found[path].mtime) or not is_regular(file), f"{path} has another time"
            if path in touched:
                assert names_of(tree, path) == names_of(found, path), f"{path} has other names"
            if len(names_of(found, path)) != len(names_of(start.tree, path) if path in start.tree else [path]):
                touched |= set() if is_hosts(path) else {path}
        before, after = marks_in(start.tree), marks_in(found)
        self.owed = self.owed - {mark for mark in before - after if mark[0] == "g"} | (after - before)
        return {path: file._replace(origin=tree[path].origin) for path, file in found.items()}, touched

    def end(self, start, tree=None, touched=(), kills=False, may_die=False, is_late=False):
        done = start.guest.end(kills, may_die)
        self.hear(done)
        assert done.status == 0 or (done.status == -9 and (kills or may_die)), f"it gave status {done.status}"
        is_alone = self.model.held is start.held
        self.model.step(start.label, start, tree, touched, is_late or bool(done.status) or self.host is not start.host)
        if touched and is_alone and self.host is start.host and all(stays(start, tree, path) for path in touched):
            self.recall_view(tree, self.model.outlook(self.host), start.side)
        self.check_host_is_untouched()

    def look(self, side=None):
        start = self.begin(side)
        self.end(start)
        return start.tree

    def run(self):
        fault = self.chance.choices([None, "kill", "kill at", "edit", "full"], [12, 1, 1, 1, 1])[0]
        kill_at = self.chance.randint(8, 24) if fault == "kill at" and not self.world.lasting else 0
        start = self.begin(may_be_blind=True, in_lasting=False if fault == "kill" else None, kill_at=kill_at)
        tree, touched = self.act(start)
        if fault == "edit":
            self.edit_host()
        if fault == "full":
            self.world.leave_room(self.chance.randrange(3))
        self.end(start, tree, touched, kills=fault == "kill", may_die=bool(kill_at), is_late=fault == "full")
        if fault == "full":
            self.world.leave_room(None)

    def overlap(self):
        first = self.begin(may_be_blind=True)
        second = self.begin(first.side, may_be_blind=True, in_lasting=False)
        runs = [(start, *self.act(start)) for start in (first, second)]
        self.chance.shuffle(runs)
        for run in runs:
            self.end(*run)

    # Git. What it does to the files is not modelled, but observed.

    def use_git(self, sh, side):
        mark = self.mark(side)
        if mark in marks(sh(f"({git.choose_command(self.chance, mark)}) >/dev/null 2>&1 && {git.MESSAGES}")):
            self.owed.add(mark)

    def host_git(self):
        before = marks_in(self.host)
        self.use_git(self.world.sh, "h")
        self.host = self.world.on_host()
        self.owed -= before - marks_in(self.host)

    def run_git(self):
        start = self.begin()
        tree, touched = self.act(start) if self.chance.random() < 0.5 else (
            {path: file._replace(origin=path) for path, file in start.tree.items()}, set())
        self.use_git(start.guest.sh, "g")
        found = start.guest.ask(SHOW)[0]
        old, new = exactly(tree), exactly(found)
        touched |= {path for path in {*old, *new} if old.get(path) != new.get(path)}
        self.owed -= {mark for mark in marks_in(tree) - marks_in(found) if mark[0] == "g"}
        self.end(start, {path: file._replace(origin=tree[path].origin if old.get(path) == new[path] else None)
                         for path, file in found.items()}, touched)

    def ask_git(self, script):
        return self.world.host.sh(script) if self.uses_git else ""
