"""One seeded sequence of commands, which ends in a search for all that was written."""

from . import git
from .applies import Applies
from .runs import SHOW
from .trees import marks, marks_in


class Sequence(Applies):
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
            possible = {self.redo: 5 * bool(self.model.undone), self.undo_discard: 4 * bool(self.model.discards),
                        self.undo_apply: 4 * bool(self.applies), self.stop_lasting: 0.5 * bool(self.world.lasting)}
            choices = actions | possible
            self.chance.choices(list(choices), list(choices.values()))[0]()
        self.check_nothing_is_lost(self.look())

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
