"""What a guest did to a repository: how diff shows it, and how apply lands it."""

import os
import shutil

import pytest
from git_helpers import STATE, apply, assert_sound, held, host, in_both_stores, in_every_format, listing, subjects

COMMIT = "echo guest >>b; git commit -qam guest"
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


def lands_as_the_guest_left_it(box, script, state=STATE, **options):
    seen = box.sh(f"{{ {script}\n}} >&2; {state}", **options)
    apply(box, **options)
    assert host(box, state, **options) == seen
    assert_sound(box, **options)
    assert host(box, "find . -perm -o+w ! -type l", **options) == ""
    assert held(box, **options) == {}


@in_every_format
def test_commits_refs_stash_and_index_land(repo):
    host(repo, "git branch merged HEAD~; git branch dir/x; echo wip >>a; git stash -q; git pack-refs --all")
    lands_as_the_guest_left_it(repo, f"""{COMMIT}; git branch -d merged; git branch -m dir/x dir; git checkout -qb topic
        git rm -q src/c; git commit -qm more; git tag -am note v1; git notes add -m remark
        git update-ref refs/remotes/o/m HEAD
        git symbolic-ref refs/remotes/o/HEAD refs/remotes/o/m; echo 1 >>a; echo u >u; git stash -u; echo 2 >>a
        git stash
        echo staged >new; git add new; echo later >>new; echo n >n; git add -N n
        git update-index --assume-unchanged b""")


@pytest.mark.parametrize("setup",
                         ["git update-index --index-version 4", "git config core.splitIndex true; git reset -q",
                          "git sparse-checkout set --sparse-index other", "git checkout -q --detach"])
def test_other_kinds_of_index_and_head(repo, setup):
    host(repo, setup)
    lands_as_the_guest_left_it(repo, f"{COMMIT}; git rm -q a; echo new >new; git add new")


def test_nothing_is_copied_into_the_git_directory(repo):
    repo.sh(f"""{COMMIT}; cd .git; echo MARK | tee stray ORIG_HEAD >>logs/HEAD; echo /MARK >objects/info/alternates
        echo MARK >info/grafts; ln -s /etc refs/heads/link; echo MARK >refs/heads/main.lock""")
    assert "never lands, since git does not know it: .git/stray" in repo.cli("diff").stderr
    assert "left out" in apply(repo, "--force")
    assert host(repo, "grep -r MARK .git || true; find .git -type l") == "" and subjects(repo)[0] == "guest"


def test_diff_shows_all_that_would_land_and_git_apply_takes_it(repo):
    repo.sh(r"""printf 'ONLY-COMMITTED\0\033]0;x\a\n' >gone; head -c 9999 /dev/urandom >blob; git add .
        git commit -qm $'SUBJECT\n\nBODY\033[2J'; git rm -q gone blob; git commit -qm tidy; git tag -am TAG-TEXT v1
        echo STASHED >>a; git stash -q; echo ONLY-STAGED >s; git add s; rm s; echo edit >>b""")
    done = repo.cli("diff")
    for text in "ONLY-COMMITTED", "SUBJECT", "BODY", "TAG-TEXT", "STASHED", "ONLY-STAGED", "moved   refs/heads/main":
        assert text in done.stderr
    assert "\033" not in done.stderr and "Binary file" in done.stderr and len(done.stderr) < 9999
    assert repo.host("git", "apply", input=done.stdout).returncode == 0
    assert host(repo, "git status --porcelain") == " M b\n"
    screen = repo.host("script", "-qec", f"{repo.program} diff", "/dev/null", env={"PAGER": "cat"}).stdout
    assert "ONLY-COMMITTED" in screen and "\033]" not in screen and "\033[2J" not in screen


def test_diff_shows_what_a_merge_commit_slips_in(repo):
    host(repo, "git checkout -qb other HEAD~; echo o >o; git add o; git commit -qm other; git checkout -q main")
    repo.sh("git merge -q --no-commit other; echo SLIPPED >x; git add x; git commit -qm merge; rm x")
    assert "+SLIPPED" in repo.cli("diff").stderr


def test_diff_names_the_hosts_commits_that_a_branch_gains_or_loses(repo):
    host(repo, "git branch other $(git commit-tree -m theirs -p HEAD~ HEAD^{tree})")
    repo.sh("git reset -q other; git tag -am text v1 $(echo TAGGED-BLOB | git hash-object -w --stdin)")
    lines = repo.cli("diff").stderr.splitlines()
    assert sorted((line.split()[2], line.split()[-1]) for line in lines if line.startswith("#   main ")) == [
        ("gains", "theirs"), ("loses", "second")]
    assert "# TAGGED-BLOB" in lines


def test_json_has_paths_refs_and_commits(repo):
    old = host(repo, "git branch old; git rev-parse HEAD").strip()
    new = repo.sh(f"{COMMIT}; git branch -qd old; git rev-parse HEAD").strip()
    assert set(held(repo)) == {"b", ".git/index", ".git/refs/heads/main", ".git/refs/heads/old"}
    assert [(ref["name"], ref["kind"], ref["old"], ref["new"]) for ref in listing(repo)["refs"]] == [
        ("refs/heads/main", "modified", old, new), ("refs/heads/old", "deleted", old, None)]
    assert [(commit["id"], commit["subject"]) for commit in listing(repo)["commits"]] == [(new, "guest")]


@in_both_stores
@pytest.mark.parametrize("script", ["git status", "git gc -q --prune=now", "git repack -qad; git pack-refs --all",
                                    "git worktree prune; git checkout -q main; git add ."])
def test_housekeeping_is_no_change(repo, script):
    host(repo, "git worktree add -q ../linked; touch -d @1000 b")
    assert (repo.run("sh", "-ec", script).stderr, held(repo)) == ("", {})
    apply(repo)
    assert host(repo, "git -C ../linked status --porcelain") == ""


@pytest.mark.parametrize("script", ["git status", "git gc -q"])
def test_housekeeping_leaves_no_sandbox(repo, script):
    host(repo, "touch -d @1000 b")
    repo.sh(script)
    assert repo.cli("ls").stdout == ""


@in_both_stores
def test_gc_on_both_sides_is_no_conflict(repo):
    repo.sh(f"{COMMIT}; git gc -q --prune=now")
    host(repo, "git branch side; git gc -q --prune=now; touch -d @1000 a; git status")
    apply(repo)
    assert (subjects(repo)[0], subjects(repo, "side")[0], host(repo, "git status -s")) == ("guest", "second", "")


@in_both_stores
@pytest.mark.parametrize("script", [
    "git commit -q --amend -m amended", "git reset -q --hard HEAD~", "git branch -qD side", "git stash drop -q",
    "git checkout -q side; git rebase -q main", "git tag -d only", "rm -rf .git",
    "rm -rf .git; {init}; git add -A; git commit -qm fresh",
])
def test_hosts_commits_stay_reachable_unless_forced(repo, script):
    host(repo, """git checkout -q --detach; git commit -q --allow-empty -m tagged; git tag -am only only
        git checkout -qb side main; echo s >s; git add s; git commit -qm side
        git checkout -q main; echo 3 >>a; git commit -qam third; echo wip >>b; git stash -q""")
    before = host(repo, STATE)
    repo.sh(script.format(init=repo.init))
    assert any(change["conflict"] for change in held(repo).values())
    assert "--force" in apply(repo, status=1)
    assert host(repo, STATE) == before
    apply(repo, "--force")
    assert repo.host("bash", "-c", STATE).stdout != before
    repo.host("git", "-c", "gc.reflogExpire=now", "-c", "gc.reflogExpireUnreachable=now", "gc", "--prune=now")
    apply(repo, "--undo")
    assert host(repo, STATE) == before
    assert_sound(repo)


def test_refused_ref_stays_held_alone(repo):
    host(repo, "git branch side $(git commit-tree -m side -p HEAD HEAD^{tree}); git pack-refs --all")
    repo.sh(f"{COMMIT}; git branch -qD side")
    assert "side: the sandbox has deleted it" in apply(repo, status=1)
    assert (subjects(repo)[0], subjects(repo, "side")[0]) == ("guest", "side")
    assert [ref["name"] for ref in listing(repo)["refs"]] == ["refs/heads/side"]


@in_both_stores
@pytest.mark.parametrize("guest", [COMMIT, f"git checkout -qb topic; {COMMIT}"])
def test_commits_on_both_sides_point_to_a_branch(repo, guest):
    repo.sh(guest)
    host(repo, "echo host >>a; git commit -qam host; git gc -q")
    before = host(repo, STATE)
    said = apply(repo, status=1)
    assert "both the host and the sandbox have committed" in said and "apply --branch" in said
    assert host(repo, STATE) == before


def test_commit_waits_for_a_file_that_conflicts(repo):
    repo.sh(COMMIT)
    host(repo, "echo host >>b")
    assert "it has staged or committed b, which conflicts" in apply(repo, status=1)
    assert subjects(repo)[0] == "second"


def test_indexes_merge_by_path(repo):
    repo.sh("echo guest >>b; git add b")
    host(repo, "echo host >>a; git add a")
    apply(repo)
    assert host(repo, "git status --porcelain") == "M  a\nM  b\n"


def test_branch_of_another_worktree_is_not_moved(repo):
    host(repo, "git worktree add -q ../linked")
    repo.sh("git update-ref refs/heads/linked $(git commit-tree -m sneaked -p HEAD HEAD^{tree})")
    assert "checked out in another worktree" in apply(repo, status=1)
    assert subjects(repo, "linked")[0] == "second"


@in_both_stores
def test_commit_in_a_linked_worktree_lands(repo):
    host(repo, "git worktree add -q ../linked")
    lands_as_the_guest_left_it(repo, f"{COMMIT}; git checkout -qb topic; git gc -q; git rm -q a",
                               cwd=repo.top / "linked")
    assert host(repo, "git status --porcelain -b") == "## main\n"


@in_both_stores
def test_worktree_that_the_guest_made_lands(repo):
    lands_as_the_guest_left_it(repo, f"git worktree add trees/x; cd trees/x; {COMMIT}; git rm -q a; cd ../..",
                               state=f"{STATE}; cd trees/x; {STATE}")


@in_every_format
def test_new_repositories_are_rebuilt(repo):
    repo.sh(f"""git clone -q . deep/clone; mkdir empty; cd empty; {repo.init}; cd ../deep/clone; {COMMIT}
        git config core.fsmonitor 'touch {repo.top}/ran'; git config remote.evil.url 'ext::sh -c x'""")
    assert "deep/clone/.git/config` lands it" in apply(repo)
    clone = repo.work / "deep/clone"
    assert host(repo, "git status -sb; git remote", cwd=clone) == "## main...origin/main [ahead 1]\norigin\n"
    assert host(repo, "git -C empty status -sb") == "## No commits yet on main\n" and not (repo.top / "ran").exists()
    assert_sound(repo, cwd=clone)
    assert held(repo)["deep/clone/.git/config"]["conflict"] is None
    apply(repo, "--undo")
    assert sorted(os.listdir(repo.work)) == [".git", "a", "b", "src"]


def test_new_repository_at_the_top_lands(box):
    host(box, "git config --global user.name Test; git config --global user.email test@example.com")
    lands_as_the_guest_left_it(box, "git init; echo x >file; git add .; git commit -m first")


def test_submodules_new_and_old(repo):
    host(repo,
         "git clone -q . src/origin; echo origin >.git/info/exclude; git config --global protocol.file.allow always")
    repo.sh("git -c protocol.file.allow=always submodule -q add file://$PWD/src/origin lib/x; git commit -qm add")
    apply(repo)
    apply(repo, "--", ".git/config")
    assert host(repo, "git status --porcelain; git -C lib/x status -sb") == "## main...origin/main\n"
    lands_as_the_guest_left_it(repo, f"cd lib/x; {COMMIT}; cd ../..; git commit -qam bump",
                               state=f"{STATE}; cd lib/x; {STATE}")
    lands_as_the_guest_left_it(repo, COMMIT, cwd=repo.work / "lib/x")


@pytest.mark.parametrize("script", [COMMIT, "git fetch -q --unshallow file://$PWD/full main",
                                    "git clone -q --depth 1 file://$PWD/full nested"])
def test_shallow_repositories(repo, script):
    host(repo, "git clone -q --depth 1 file://$PWD ../thin; git clone -q . ../thin/full")
    lands_as_the_guest_left_it(repo, script, state=f"{STATE}; git log --oneline; [ ! -d nested ] || git -C nested log",
                               cwd=repo.top / "thin")


@pytest.mark.parametrize("script, message", [
    ("git rev-parse HEAD >.git/shallow", "hides the host's older commits"),
    ("git replace HEAD HEAD~", "in place of another"),
])
def test_history_is_not_disguised(repo, script, message):
    repo.sh(script)
    assert message in apply(repo, status=1)
    assert subjects(repo) == ["second", "first"]


@pytest.mark.parametrize("script", [
    "git update-ref HEAD $(git commit-tree -m bad -p HEAD $(git ls-tree HEAD | sed s/src$/.git/ | git mktree))",
    f"{COMMIT}; rm -f .git/objects/$(git rev-parse HEAD:b | sed 's|..|&/|')",
    f"{COMMIT}; cp -f $(git rev-parse HEAD~:a HEAD:b | sed 's|..|.git/objects/&/|')",
    f"{COMMIT}; blob=$(git rev-parse HEAD:b); echo $blob >.git/refs/heads/main",
    f"{COMMIT}; echo nonsense >.git/index",
])
def test_damaged_repository_does_not_land_even_by_force(repo, script):
    repo.sh(script)
    assert "not applied: .git" in apply(repo, "--force", status=1)
    assert subjects(repo)[0] == "second"
    assert_sound(repo)


@needs_lfs
def test_lfs_objects_land_if_they_are_what_their_names_say(repo):
    host(repo, "git lfs install; git lfs track '*.bin'; git add .; git commit -qm lfs")
    repo.sh("echo large >x.bin; git add .; git commit -qm large")
    apply(repo)
    assert host(repo, "rm x.bin; git checkout -q x.bin; cat x.bin") == "large\n"
    repo.sh("echo more >y.bin; git add .; echo fake >$(find .git/lfs/objects -name $(sha256sum <y.bin | cut -c-64))")
    assert "is not what its name says" in apply(repo, status=1)


@pytest.mark.parametrize("script",
                         ["git commit -qam work", "git checkout -qb t; git commit -qam work; git checkout -q main"])
def test_hidden_file_is_not_deleted_through_a_commit(repo, script):
    repo.sh(f"echo work >>a; {script}; git reset -q", flags=["--hide", "b"])
    assert "would delete or replace b, which was hidden" in apply(repo, status=1)
    assert host(repo, "git branch --format='%(refname:short) %(subject)'") == "main second\n"


CLASH = """git checkout -qb other; echo other >b; git commit -qam other
    git checkout -q main; echo main >b; git commit -qam main"""


@in_both_stores
@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_operation_in_progress_stays_held(repo, operation):
    before = host(repo, f"{CLASH}; {STATE}")
    repo.sh(f"! git {operation} other")
    assert f"a {operation} is in progress in the sandbox" in apply(repo, status=1)
    assert host(repo, STATE) == before
    repo.sh(f"git {operation} --abort")
    apply(repo)
    assert (host(repo, STATE), held(repo)) == (before, {})


@in_both_stores
@pytest.mark.parametrize("operation", ["merge", "cherry-pick"])
def test_guest_finishes_the_hosts_operation(repo, operation):
    host(repo, f"{CLASH}; ! git {operation} other")
    before = host(repo, "git status")
    lands_as_the_guest_left_it(repo, "echo both >b; git commit -am resolved", state=f"{STATE}; git status")
    apply(repo, "--undo")
    assert host(repo, "git status") == before


def test_rebase_that_the_guest_finished_lands_by_force(repo):
    host(repo, f"{CLASH}; ! git rebase other")
    repo.sh("echo both >b; git add b; GIT_EDITOR=true git rebase --continue")
    assert "run on the host" not in apply(repo, status=1) + apply(repo, "--force")
    assert host(repo, "git status -sb; cat b; ls .git | grep -ci rebase- || true") == "## main\nboth\n0\n"


def test_lock_of_a_git_that_was_killed_ends_with_the_run(repo):
    repo.sh("echo guest >>b; git add b; touch .git/index.lock .git/refs/heads/main.lock")
    lands_as_the_guest_left_it(repo, "git commit -m guest")


def test_moved_repository_lands_and_the_old_one_waits(repo):
    host(repo, "git clone -q . old")
    repo.sh("mv old new")
    assert "old/.git/hooks" not in repo.cli("diff").stderr
    assert "deleted the repository" in apply(repo, status=1)
    apply(repo, "--force")
    assert subjects(repo, cwd=repo.work / "new") == ["second", "first"] and not (repo.work / "old").exists()


def test_first_commit_in_a_folder_with_an_odd_name(repo):
    odd = repo.top / "a:b c"
    host(repo, f"git init -q '{odd}'")
    lands_as_the_guest_left_it(repo, "echo x >x; git add x; git commit -m first; git gc", cwd=odd)


@in_both_stores
def test_no_hook_filter_or_monitor_runs_and_variables_do_not_mislead(repo):
    host(repo, f"""printf '#!/bin/sh\\necho $0 $* >>{repo.top}/ran; cat' >../spy; chmod +x ../spy; git init -q ../other
        echo '* filter=spy diff=spy' >.gitattributes; git add .; git commit -qm attributes""")
    repo.sh(f"{COMMIT}; echo more >>a; git stash -q; echo staged >>a; git add a; echo again >>a")
    host(repo, f"""for hook in reference-transaction post-index-change; do cp ../spy .git/hooks/$hook; done
        for key in core.fsmonitor filter.spy.clean diff.spy.textconv diff.external hook.spy.command; do
            git config --global $key {repo.top}/spy; done; git config --global hook.spy.event reference-transaction""")
    other = repo.top / "other/.git"
    env = {"GIT_DIR": str(other), "GIT_INDEX_FILE": str(other / "index"),
           "GIT_OBJECT_DIRECTORY": str(other / "objects"),
           "GIT_NAMESPACE": "x", "GIT_EXTERNAL_DIFF": str(repo.top / "spy")}
    assert "+staged" in repo.host("script", "-qec", f"{repo.program} diff --no-pager", "/dev/null", env=env).stdout
    apply(repo, env=env)
    assert host(repo, "cat ../ran || true") == "" and subjects(repo)[0] == "guest"
    assert host(repo, "find ../other/.git/objects -type f") == ""


def test_without_git_the_repository_stays_held(repo):
    repo.sh(COMMIT)
    assert "git is not installed" in apply(repo, status=1, env={"PATH": "/nowhere"})
    apply(repo)
    assert (subjects(repo)[0], host(repo, "git status -s")) == ("guest", "")


def test_lock_on_the_host_is_respected(repo):
    repo.sh(COMMIT)
    host(repo, "touch .git/index.lock")
    assert "index.lock" in apply(repo, status=1)
    assert subjects(repo)[0] == "second"


@in_every_format
def test_undo_puts_refs_head_stash_and_index_back(repo):
    before = host(repo, f"git branch old; echo wip >>a; git stash -q; echo staged >>src/c; git add src; {STATE}")
    index = (repo.work / ".git/index").read_bytes()
    after = repo.sh(f"git branch -qd old; git checkout -qb new; {COMMIT}; echo more >>a; git stash -q; {STATE}")
    apply(repo)
    apply(repo, "--undo")
    assert (repo.work / ".git/index").read_bytes() == index and host(repo, STATE) == before
    apply(repo)
    assert host(repo, STATE) == after


@pytest.mark.parametrize("script", ["git commit -q --allow-empty -m later", "git checkout -qb other",
                                    "echo x | tee -a a >>b; git add a b"])
def test_undo_refuses_once_the_user_has_moved_on(repo, script):
    repo.sh(COMMIT)
    apply(repo)
    before = host(repo, f"{script}; {STATE}")
    done = repo.cli("apply", "--undo")
    assert done.returncode != 0 and "since" in done.stderr and host(repo, STATE) == before


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("call",
                         ["link", *(pytest.param(call, marks=pytest.mark.long) for call in ("wait4", "rename"))])
def test_apply_can_be_killed_and_run_again(repo, call):
    before = host(repo, f"git branch old; {STATE}")
    after = repo.sh(f"""{COMMIT}; git checkout -qb new; git branch -qd old; git commit -q --allow-empty -m more
        echo more >>a; git stash -q; git init -q nested; git -C nested commit -q --allow-empty -m nested; {STATE}""")
    for turn in range(1, 200):
        repo.prefix = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={turn}"]
        was_killed = repo.cli("apply").returncode != 0
        repo.prefix = []
        # The git that was running finishes by itself, and holds its locks until then.
        host(repo, "while grep -qsa \"GIT_DIR=$PWD/\" /proc/[0-9]*/environ; do sleep .01; done")
        apply(repo)
        assert host(repo, STATE) == after and subjects(repo, cwd=repo.work / "nested") == ["nested"], turn
        apply(repo, "--undo")
        assert host(repo, STATE) == before, turn
        if not was_killed:
            break
    assert 1 < turn < 199
