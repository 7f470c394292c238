"""One seeded sequence of commands, and what is checked after each."""

import json
import random
import re
import stat
from collections import Counter, namedtuple

from . import git, patches
from .model import Held, Model, are_related
from .trees import (File, above, choose_operations, ignored_unit, is_folder, is_regular, is_within, marks, marks_in,
                    names_of, perform, plain)

SHOW = "show .; show ~"
GIT_EVERY = 16  # such a sequence costs about four of the others
SIDES = ["host", "held", "markers"]

# A guest that is running, and what it began from.
Start = namedtuple("Start", "guest label side tree held host outlook")
# An apply, with the host's files and repository on either side of it.
Applied = namedtuple("Applied", "layer before after git_before git_after")


def describe(file):
    return file and (stat.filemode(file[0]), *file[1:])


def check_same(what, found, expected):
    wrong = [f"  {path}: {describe(found.get(path))}, not {describe(expected.get(path))}"
             for path in sorted({*found, *expected}) if found.get(path) != expected.get(path)]
    assert not wrong, "\n".join([what, *wrong])


def plainly(tree):
    return {path: plain(file) for path, file in tree.items()}


def exactly(tree):
    """With the times of files, and their other names."""
    return {path: (*plain(file), file.mtime, names_of(tree, path)) if is_regular(file) else plain(file)
            for path, file in tree.items()}


class Sequence:
    def __init__(self, world, seed):
        self.world, self.chance, self.model = world, random.Random(seed), Model()
        self.host = {}
        self.count = 0
        self.owed = set()  # the marks that must not be lost
        self.views = {}  # by Model.key() and --on-conflict: what a run has seen
        self.applies, self.has_unknown_applies = [], False
        self.last_read = None  # the host's tree at the last exec
        self.is_pruned = False
        self.uses_git = seed % GIT_EVERY == 0

    def play(self):
        self.host = self.world.on_host(["mkdir d", *(f"write {path} {''.join(self.mark('h') + ',' for _ in range(5))}"
                                                     for path in ("a", "b", "d/a"))])
        self.owed = marks_in(self.host)
        if self.uses_git:
            self.world.sh(git.SET_UP)
        self.edit_host()
        if self.chance.random() < 0.25:
            self.start_lasting()
        self.run()
        actions = {self.run: 6, self.edit_host: 5, self.overlap: 1, self.undo: 2.5, self.discard_paths: 1.5,
                   self.discard_all: 0.3, self.apply: 3.5, self.prune: 0.15,
                   self.run_git: 10 * self.uses_git, self.host_git: 6 * self.uses_git}
        for _ in range(self.chance.randint(3, 8)):
            inverses = {self.redo: 5 * bool(self.model.undone), self.undo_discard: 4 * bool(self.model.discards),
                        self.undo_apply: 4 * bool(self.applies)}
            choices = actions | inverses
            self.chance.choices(list(choices), list(choices.values()))[0]()
        self.check_nothing_is_lost(self.look())

    def mark(self, side):
        self.count += 1
        return f"{side}{self.count}"

    def cli(self, *arguments, statuses=(0,), **options):
        done = self.world.cli(*arguments, **options)
        assert done.status in statuses, f"{arguments[0]} gave status {done.status}"
        self.hear(done)
        return done

    def hear(self, done):
        assert "damaged" not in done.said, "it reports damage"
        self.is_pruned |= "short of space" in done.said

    def check_host_is_untouched(self):
        check_same("the host has changed", exactly(self.world.on_host()), exactly(self.host))

    # Changing files.

    def choose(self, tree, side, count, parts=lambda path: False, allows=lambda path: True):
        """Changes the tree at random. Gives the operations, and the paths that they touched."""
        operations, touched = [], set()
        for _ in range(count):
            top = "~/" if side == "g" and self.chance.random() < 0.08 else ""
            chosen = choose_operations(self.chance, tree, lambda: self.mark(side), self.model.held, top)
            if chosen and all(allows(path) for path in tree if is_within(path, chosen[0].split()[1])):
                for operation in chosen:
                    touched |= perform(tree, operation, lambda path: path not in touched and parts(path))
                operations += chosen
        return operations, touched

    def edit_host(self):
        before = marks_in(self.host)
        operations, _ = self.choose(dict(self.host), "h", self.chance.randint(1, 3))
        self.host = self.world.on_host(operations)
        after = marks_in(self.host)
        self.owed = self.owed - (before - after) | (after - before)

    # Runs.

    def start_lasting(self):
        self.world.lasting = self.cli("run", "-d", *self.world.run_flags(), "--", "sleep", "infinity").out.strip()
        self.world.script.append(f"# its name is {self.world.lasting}")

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

    def end(self, start, tree=None, touched=(), kills=False, may_die=False):
        done = start.guest.end(kills, may_die)
        self.hear(done)
        assert done.status == 0 or (done.status == -9 and (kills or may_die)), f"it gave status {done.status}"
        is_alone = self.model.held is start.held
        self.model.step(start.label, start, tree, touched, is_late=bool(done.status) or self.host is not start.host)
        # A folder that a guest makes again is empty, but a later run sees in it what the host has added.
        # So does a run with markers see a file that conflicts with its deletion.
        meets_host = any(any(are_related(path, top) for top in start.outlook.open) for path in touched
                         if is_folder(tree.get(path)) or (path not in tree and start.side == "markers"))
        if touched and is_alone and self.host is start.host and not meets_host:
            self.recall_view(tree, self.model.outlook(self.host), start.side)
        self.check_host_is_untouched()

    def look(self, side=None):
        start = self.begin(side)
        self.end(start)
        return start.tree

    def run(self):
        fault = self.chance.choices([None, "kill", "kill at", "edit"], [12, 1, 1, 1])[0]
        kill_at = self.chance.randint(8, 24) if fault == "kill at" and not self.world.lasting else 0
        start = self.begin(may_be_blind=True, in_lasting=False if fault == "kill" else None, kill_at=kill_at)
        tree, touched = self.act(start)
        if fault == "edit":
            self.edit_host()
        self.end(start, tree, touched, kills=fault == "kill", may_die=bool(kill_at))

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

    # Review.

    def insist(self, *arguments, can_repeat=True, statuses=(0,), between=lambda: None):
        """Runs a command, perhaps after a try that is killed or finds the disk full. Gives the last one's outcome."""
        fault = self.chance.choices([None, "kill", "full"], [12, 3, self.world.can_fill_disk])[0] if can_repeat else None
        if not fault:
            return self.cli(*arguments, statuses=statuses)
        if fault == "full":
            self.world.leave_room(self.chance.randrange(8))
        done = self.cli(*arguments, kill_at=self.chance.randint(1, 30) * (fault == "kill"), statuses=(0, 1, -9, 125))
        if fault == "full":
            self.world.leave_room(None)
        if done.status == 0 or re.search(r"applied \d+ change", done.said) and "no space" not in done.said:
            return done._replace(status=int("not applied" in done.said)) if done.status < 0 else done
        between()
        again = self.cli(*arguments, statuses=(0, 1, 125))
        if "has moved on" in again.said:  # the first try could not bring its note of the last diff up to date
            self.cli("diff", statuses=(0, 1))
            again = self.cli(*arguments, statuses=(0, 1, 125))
        had_finished = re.search("there is no (undone step|discard|apply)|no change is held at", again.said)
        assert again.status in statuses or had_finished, f"{arguments[0]} gave status {again.status} the second time"
        return again._replace(status=0) if had_finished and done.status == -9 else again

    def may_be_gone(self):
        return (0, 1, 125) if self.is_pruned else (0,)

    def undo(self):
        steps = self.steps()
        if not steps:
            return
        keeps = self.chance.choice([len(steps) - 1, len(steps) - 1, self.chance.randrange(len(steps))])
        if keeps == len(steps) - 1 and self.chance.random() < 0.6:
            done = self.cli("undo", statuses=self.may_be_gone())
        else:
            done = self.insist("undo", "--to", str(keeps), statuses=(0, 125))
        if done.status:
            assert self.is_pruned and "no longer kept" in done.said
            return
        for label in reversed(steps[keeps:]):
            self.shift_step(label)
        self.model.undone.append(steps[keeps:])
        self.check_host_is_untouched()

    def shift_step(self, label, passes=True):
        """Undoes a step, or the undoing of it."""
        if layer := self.model.layers.get(label):
            self.model.layers[label] = self.model.take_back(layer, passes)
        else:
            self.lose_track()

    def lose_track(self):
        """For a step that no guest made."""
        layers = [*self.model.layers.values(), *self.model.discards]
        self.model.leave_open({path for layer in layers if layer for path in layer.rows})

    def redo(self):
        done = self.insist("undo", "--undo", can_repeat=len(self.model.undone) == 1, statuses=(0, 1, 125))
        assert done.status == 0 or self.is_pruned
        if done.status:
            self.lose_track()
            return
        for label in self.model.undone.pop():
            self.shift_step(label, passes=False)
        self.check_host_is_untouched()

    def choose_paths(self):
        paths = sorted({top for path, held in self.model.held.items() if path[0] != "~" and held.new != held.base
                        for top in [*above(path), path]})
        return self.chance.sample(paths, min(len(paths), self.chance.choice([1, 1, 2])))

    def discard_paths(self):
        if not (paths := self.choose_paths()):
            return
        outlook = self.model.outlook(self.host)
        done = self.insist("discard", "--", *paths, statuses=(0, 125))
        if done.status:
            assert "cannot come back while a file" in done.said or any(
                are_related(path, top) for path in paths for top in outlook.open)
            return
        changes = {path: None for path in self.model.held if any(is_within(path, top) for top in paths)}
        for folder in (folder for path in paths for folder in above(path) if folder not in changes):
            if held := self.model.held.get(folder):
                changes |= {folder: Held(is_open=True)} if held.is_open else {} if held.new else {folder: None}
        self.model.discards.append(self.model.change("discard", changes))
        self.check_host_is_untouched()

    def undo_discard(self):
        layer = self.model.discards.pop()
        is_known = layer.label and all(earlier.label for earlier in self.model.discards)
        done = self.insist("discard", "--undo", can_repeat=is_known and not self.model.discards, statuses=(0, 1, 125))
        assert done.status == 0 or self.is_pruned or not is_known
        if done.status or not is_known:
            self.model.leave_open(layer.rows)
            self.lose_track()
        else:
            self.model.take_back(layer)
        self.check_host_is_untouched()

    def discard_all(self):
        if self.world.lasting or "discarded sandbox" not in self.cli("discard").said:
            return
        model, self.model = self.model, Model()
        if self.chance.random() < 0.5:
            self.look()
        self.edit_host()
        self.insist("discard", "--undo", can_repeat=False)
        self.model = model

    def prune(self):
        self.cli("prune", "--all")
        self.is_pruned = True

    def apply(self):
        paths = self.choose_paths() if self.chance.random() < 0.35 else []
        flags = ["--all"] * (self.chance.random() < 0.4)
        selection = [*flags, *["--"] * bool(paths), *paths]
        forces = self.chance.random() < 0.3
        outlook, before = self.model.outlook(self.host), self.host
        listing = self.cli("diff", "--json", *selection, statuses=(0, 125))
        if listing.status or not listing.out:
            assert not listing.status or "no change is held at" in listing.said
            return
        listed = {change["path"]: change for change in json.loads(listing.out)["changes"]}
        shown = self.cli("diff", *selection, statuses=(0, 1))
        self.check_listing(listed, outlook, paths)

        def check_each_file_is_whole():
            for path, file in self.world.on_host().items():
                versions = self.host.get(path), outlook.tree.get(path)
                assert file.text in (version and version[1] for version in versions) or is_folder(file) or (
                    outlook.is_open(path) or path.endswith(".tmp")), f"{path} is half applied"

        commits, state = marks(self.ask_git(git.MESSAGES)), self.ask_git(git.STATE)
        done = self.insist("apply", *["--force"] * forces, *selection, statuses=(0, 1), between=check_each_file_is_whole)
        self.host = self.world.on_host()
        changed = {path for path in {*before, *self.host} if plain(before.get(path)) != plain(self.host.get(path))}
        self.check_landing(before, changed, listed, shown, done, forces, outlook)
        assert commits <= marks(self.ask_git(git.MESSAGES)) or forces, "apply has made a commit unreachable"
        layer = self.follow_apply(changed, outlook, paths, takes_all=bool(flags), is_whole=done.status == 0)
        applied = Applied(layer, before, self.host, state, self.ask_git(git.STATE))
        if exactly(before) != exactly(self.host) or applied.git_before != applied.git_after:
            self.applies.append(applied)
        else:
            # It may or may not count as one that can be taken back.
            self.applies, self.has_unknown_applies = [], True

    def check_listing(self, listed, outlook, paths):
        for path in {*outlook.tree, *self.host, *listed}:
            old, new = plain(self.host.get(path)), outlook.tree.get(path)
            if path.startswith(("~", ".git")) or outlook.is_open(path) or path in outlook.any_mode:
                continue
            assert path not in listed or (old != new and not listed[path]["conflict"]), f"diff has {listed[path]}"
            if old != new and (not paths or any(is_within(path, top) for top in paths)):
                assert any(is_within(other, path) for other in listed), f"diff leaves out {path}"

    def check_landing(self, before, changed, listed, shown, done, forces, outlook):
        promised = patches.patched(shown.out, before, [file.text for file in self.host.values()])
        refused = re.findall(r"not applied: ([^:,]+)|cannot apply ([^:]+)", done.said)
        refused = ["".join(names) for names in refused]
        assert bool(done.status) == bool(refused), f"apply gave status {done.status}"
        assert not refused or any(change["conflict"] for change in listed.values()), "apply refused what diff did not"
        for path in changed:
            old, new = before.get(path), self.host.get(path)
            if patches.as_git_sees(old) != patches.as_git_sees(new):
                # The patch never shows a host file that the guest could not see.
                assert path in promised or listed.get(path, {}).get("conflict"), f"apply changed {path}, which the patch does not have"
            assert any(is_within(other, path) for other in listed), f"apply changed {path}, which diff did not list"
            assert forces or not listed.get(path, {}).get("conflict"), f"apply landed the conflict in {path}"
            if not outlook.is_open(path) and path not in outlook.any_mode:
                check_same("apply landed what no run saw", {path: plain(new)}, {path: outlook.tree.get(path)})
        for path, file in promised.items():
            if path in changed or not any(are_related(path, name) for name in refused):
                found = patches.as_git_sees(self.host.get(path))
                assert found == file or "kept the folder" in done.said, f"apply made {path} {found}, not {file}"
        for path, change in listed.items():
            assert path in changed or path.startswith(".git") or change["ignored"] or "kept the folder" in done.said or any(
                are_related(path, name) for name in refused), f"apply left out {path}"

    def follow_apply(self, changed, outlook, paths, takes_all, is_whole):
        changes = {}
        for path, held in self.model.held.items():
            is_asked = not paths or any(is_within(path, top) for top in paths)
            is_taken = is_asked and (takes_all or not ignored_unit(path))
            if path[0] == "~":
                continue
            if is_whole and not paths and takes_all:
                changes[path] = None
            elif outlook.is_open(path):
                changes[path] = Held(is_open=True)
            elif plain(self.host.get(path)) == outlook.tree.get(path) and (path in changed or is_taken):
                changes[path] = None
            elif is_asked and plain(self.host.get(path)) == outlook.tree.get(path):
                changes[path] = Held(is_open=True)
        layer = self.model.change("apply", changes)
        if not outlook.open and not outlook.any_mode:
            self.views.setdefault((self.model.key(self.host), None), outlook.tree)
        return layer

    def undo_apply(self):
        applied, before = self.applies[-1], self.host
        is_as_left = exactly(before) == exactly(applied.after) and self.ask_git(git.STATE) == applied.git_after
        is_only = len(self.applies) == 1 and not self.has_unknown_applies
        done = self.insist("apply", "--undo", can_repeat=is_only and is_as_left, statuses=(0, 1, 125))
        self.host = self.world.on_host()
        if done.status:
            assert self.is_pruned or not is_as_left, "apply --undo has refused"
            check_same("apply --undo failed, and has changed the host", exactly(self.host), exactly(before))
            return
        if is_as_left:
            check_same("apply --undo has not restored the host", exactly(self.host), exactly(applied.before))
            assert self.ask_git(git.STATE) == applied.git_before, "apply --undo has not restored the repository"
        later = marks_in(before) - marks_in(applied.after)
        assert later <= marks_in(self.host), "apply --undo has overwritten later work on the host"
        self.model.take_back(self.applies.pop().layer)

    # The end.

    def check_nothing_is_lost(self, tree):
        """Takes back one command after another, until every mark that is owed has been seen."""
        if self.is_pruned:
            self.owed &= marks_in(self.host) | marks_in({path: held.new for path, held in self.model.held.items()})
        missing = self.owed - marks_in(tree) - marks_in(self.host)

        def search():
            missing.difference_update(marks_in(self.world.on_host()), marks(self.ask_git(git.MESSAGES)))
            if missing:
                missing.difference_update(marks(self.world.cli("diff", "--all").out))
            if missing:
                guest = self.world.begin_guest("search", "held", in_lasting=False)
                missing.difference_update(marks_in(guest.ask(SHOW)[0]))
                missing.difference_update(marks(guest.sh(git.MESSAGES) if self.uses_git else ""))
                guest.end()

        self.world.script.append("# Is all that was written still to be had?")
        search()
        for command in [("discard", "--undo"), ("undo", "--undo"), ("apply", "--undo", "--force"), ("undo",)] * 2:
            for _ in range(self.count):
                if not missing or self.world.cli(*command).status:
                    break
                search()
        assert not missing, f"lost: {sorted(missing)}"
