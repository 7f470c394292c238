"""The git commands of a sequence. Each commit and stash has a mark for its message."""

SET_UP = ("git init -q --template= && git config user.name Test && git config user.email test@example.com"
          " && git config gc.auto 0 && git add -A && git commit -qm first")
# What a ref or the stash leads to. It fails if an object is missing.
MESSAGES = "git rev-list --all --objects --quiet && git log --all --format=%s && git stash list --format=%s"
STATE = "git for-each-ref && cat .git/HEAD && git stash list --format=%H && git ls-files -s"


def choose_command(chance, mark):
    """Git may refuse it, as when there is nothing to commit."""
    return chance.choices(["git add -A", f"git add -A && git commit -qm {mark}", f"git checkout -qb topic{mark}",
                           "git checkout -q main", "git checkout -q -- .", f"git stash -qm {mark}", "git gc -q"],
                          [2, 5, 2, 2, 1, 2, 1])[0] + " || :"
