"""Which changes count as ignored. git is the referee."""

import random
import shlex

import pytest
from test_review import held, on_host

NAMES = ["a", "b", "ab", "a.o", "b.c", "x y", "#h", "!n", "é", "[z]", "end "]
GLOBS = ["a", "b", "ab", "*.o", "*", "**", "a*", "?", "[ab]", "[!a]*", "*.[oc]", "x y", r"\#h", "#h", r"\!n", "é",
         r"\[z]", r"end\ ", "end ", "[[:alpha:]]b", "a*b"]


def ignored(box, **options):
    return {path for path, change in held(box, **options).items() if change["ignored"]}


def random_patterns(chance):
    def pattern():
        names = chance.choices(GLOBS, k=chance.choice([0, 0, 0, 1, 2])) + [chance.choice(GLOBS)]
        return chance.choice(["", "", "", "!", "/", "!/"]) + "/".join(names) + chance.choice(["", "", "", "/", "  "])

    text = chance.choice(["\n", "\r\n"]).join(pattern() for _ in range(chance.randint(1, 4)))
    return chance.choice(["", "\ufeff"]) + text + chance.choice(["", "\n"])


def random_tree(chance, folder, depth):
    """Gives a file's path and content at a time."""
    if chance.random() < 0.6:
        yield f"{folder}/.gitignore", random_patterns(chance)
    for name in chance.sample(NAMES, 4):
        if depth and chance.random() < 0.5:
            yield from random_tree(chance, f"{folder}/{name}", depth - 1)
        else:
            yield f"{folder}/{name}", "text\n"


def script_for(files):
    line = "mkdir -p {}; printf %s {} >{}\n"
    return "".join(line.format(*map(shlex.quote, [path.rpartition("/")[0], text, path])) for path, text in files)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 60))])
def test_random_trees_are_ignored_as_git_ignores_them(repository, seed):
    chance = random.Random(seed)
    files = [file for top in range(8) for file in random_tree(chance, f"t{top}", 3)]
    chance.shuffle(files)
    hosts, guests = files[:len(files) // 3], files[len(files) // 3:]
    guests += [(path, random_patterns(chance)) for path, _ in hosts[::2]]
    excludes = [(".git/info/exclude", "b.c\n!ab\n"), ("../home/.config/git/ignore", "ab\n/t1/a*\né/\n")]
    tracked = " ".join(shlex.quote(path) for path, _ in hosts[::5])
    on_host(repository, script_for(hosts + excludes) + f"git --literal-pathspecs add -f -- {tracked}")
    (repository.top / "work/.git/script").write_text(script_for(guests))
    repository.sh("bash .git/script")
    changes = held(repository)
    on_host(repository, "bash .git/script")
    by_patterns = repository.host("git", "check-ignore", "--no-index", "-z", "--stdin", input="\0".join(changes)).stdout
    expected = set(by_patterns.split("\0")) - set(on_host(repository, "git ls-files -z").split("\0"))
    assert expected and {path for path in changes if changes[path]["ignored"]} == expected


def test_gitignore_counts_with_no_repository(box):
    box.sh("echo '*.log' >.gitignore; touch a.log b")
    assert ignored(box) == {"a.log"}


@pytest.mark.parametrize("set_up", ["true", "git update-index --split-index", "git update-index --index-version 4"])
def test_guest_cannot_have_a_tracked_file_ignored(repository, set_up):
    on_host(repository, set_up)
    repository.sh("echo '*' >.gitignore; git rm -q --cached b src/a; echo more | tee -a b src/a >new; git init -q src")
    assert ignored(repository) == {".gitignore", "new"}


def test_file_that_the_guest_staged_is_not_ignored(repository):
    repository.sh("echo out/ >.gitignore; mkdir out; touch out/kept out/other; git add -f out/kept")
    assert ignored(repository) == {"out/other"}


def test_excludes_file_is_found_through_includes(repository):
    on_host(repository, """echo one >~/patterns; echo two >~/others; git config -f ~/here core.excludesFile '~/patterns'
        git config -f ~/elsewhere core.excludesFile '~/others'
        git config --global includeIf.gitdir:work/.path here
        git config --global includeIf.gitdir:/no/.path elsewhere""")
    repository.sh("touch one two")
    assert ignored(repository) == {"one"}


def test_nested_repository_has_its_own_patterns_unless_the_guest_made_it_in_an_ignored_folder(repository):
    on_host(repository, """printf '*.o\nvendor/\n' >.gitignore; git init -q inner; git init -q vendor/mine
        echo '*.tmp' >inner/.git/info/exclude""")
    repository.sh("""touch inner/a.o inner/a.tmp vendor/mine/new; git init -q --template= vendor/clone
        touch vendor/clone/file; git -C vendor/clone add file""")
    changes = held(repository)
    assert ignored(repository) == {"inner/a.tmp", *(path for path in changes if path.startswith("vendor/clone/"))}


def test_linked_worktree_uses_the_common_excludes(repository):
    on_host(repository, "git worktree add -q ../linked; printf 'b\nnew\n' >.git/info/exclude")
    linked = repository.top / "linked"
    repository.sh("echo more | tee -a b >new", cwd=linked)
    assert ignored(repository, cwd=linked) == {"new"}


def test_patterns_above_the_workspace_count(repository):
    on_host(repository, "echo /src/out >.gitignore")
    repository.sh("touch out other", flags=["--workspace", "."], cwd=repository.work / "src")
    assert ignored(repository, cwd=repository.work / "src") == {"src/out"}


def test_deleted_folder_is_judged_by_the_patterns_that_it_held(box):
    on_host(box, "mkdir .venv; echo '*' >.venv/.gitignore; touch .venv/file")
    box.sh("rm -r .venv")
    assert ignored(box) == {".venv/.gitignore", ".venv/file"}


def test_odd_gitignore_is_passed_over(box):
    box.sh("""mkdir pipe link huge; mkfifo pipe/.gitignore; echo '*' >all; ln -s ../all link/.gitignore
        cp all huge/.gitignore; truncate -s 1G huge/.gitignore; touch {pipe,link,huge}/file""")
    assert ignored(box) == set()
