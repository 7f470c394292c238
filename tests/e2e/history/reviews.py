"""undo, discard and prune, with their --undo."""

import re

from .model import Held, Model, are_related
from .runs import Runs
from .trees import above, is_within


class Reviews(Runs):
    def insist(self, *arguments, can_repeat=True, statuses=(0,), between=lambda: None):
        """Runs a command, perhaps after a try that is killed or finds the disk full. Gives the last one's outcome."""
        fault = can_repeat and self.chance.choices([None, "kill", "full"], [12, 3, 1])[0]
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
        if had_finished and done.status == -9:
            return done._replace(status=int("not applied" in done.said))
        return again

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
        if self.world.lasting or "discarded sandbox" not in (said := self.cli("discard").said):
            return
        model, self.model = self.model, Model()
        if "brings it back" not in said:
            assert self.is_pruned or all(held.new == held.base for held in model.held.values()), "it is gone for good"
            return
        if self.chance.random() < 0.5:
            self.look()
        self.edit_host()
        self.cli("discard", "--undo")
        self.model = model

    def prune(self):
        self.cli("prune", "--all")
        self.is_pruned = True
