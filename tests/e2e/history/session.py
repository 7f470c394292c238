"""What the parts of a sequence share, and the host's edits."""

import random

from .model import Model
from .trees import check_same, choose_operations, exactly, is_within, marks_in, perform

GIT_EVERY = 16  # such a sequence costs about four of the others


class Session:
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

    def mark(self, side):
        self.count += 1
        return f"{side}{self.count}"

    def cli(self, *arguments, statuses=(0,), **options):
        done = self.world.cli(*arguments, **options)
        assert done.status in statuses, f"{arguments[0]} gave status {done.status}"
        self.hear(done)
        return done

    def hear(self, done):
        assert "damaged" not in done.said or "written after the apply" in done.said, "it reports damage"
        self.is_pruned |= "short of space" in done.said

    def check_host_is_untouched(self):
        check_same("the host has changed", exactly(self.world.on_host()), exactly(self.host))

    def choose(self, tree, side, count, parts=lambda path: False, allows=lambda path: True):
        """Changes the tree at random. Gives the operations, and the paths that they touched."""
        operations, touched = [], set()
        for _ in range(count):
            top = "~/" if side == "g" and self.chance.random() < 0.08 else ""
            chosen = choose_operations(self.chance, tree, lambda: self.mark(side), self.model.held, top)
            # A guest's link to a file that has several names on the host shares their number, but not their count.
            if chosen and chosen[0].startswith("link") and parts(name := chosen[0].split()[1]) and tree[name].links > 1:
                continue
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
