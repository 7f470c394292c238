"""apply and apply --undo, checked against what `diff` showed and what the host had."""

import json
import re
from collections import namedtuple

from . import git, patches
from .model import Held, are_related
from .reviews import Reviews
from .trees import check_same, exactly, ignored_unit, is_folder, is_within, marks, marks_in, plain

# An apply, with the host's files and repository on either side of it.
Applied = namedtuple("Applied", "layer before after git_before git_after")


class Applies(Reviews):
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
        done = self.insist("apply", *["--force"] * forces, *selection, statuses=(0, 1),
                           between=check_each_file_is_whole)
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
        if ".git" in refused:  # the files that it has staged or committed stay with it
            refused += listed
        for path in changed:
            old, new, conflicts = before.get(path), self.host.get(path), listed.get(path, {}).get("conflict")
            if patches.as_git_sees(old) != patches.as_git_sees(new):
                # The patch never shows a host file that the guest could not see.
                assert path in promised or conflicts, f"apply changed {path}, which the patch does not have"
            assert any(is_within(other, path) for other in listed), f"apply changed {path}, which diff did not list"
            assert forces or not conflicts, f"apply landed the conflict in {path}"
            if not outlook.is_open(path) and path not in outlook.any_mode:
                check_same("apply landed what no run saw", {path: plain(new)}, {path: outlook.tree.get(path)})
        for path, file in promised.items():
            if path in changed or not any(are_related(path, name) for name in refused):
                found = patches.as_git_sees(self.host.get(path))
                assert found == file or "kept the folder" in done.said, f"apply made {path} {found}, not {file}"
        for path, change in listed.items():
            may_stay = path.startswith(".git") or change["ignored"] or "kept the folder" in done.said
            assert path in changed or may_stay or any(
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
            # The old name of a move may stay held, as no change, if the first try was killed.
            elif outlook.is_open(path) or (path in changed and not is_asked and not held.new):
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
