"""A later run, or a lasting sandbox's next command, sees what the host has done to the repository."""

import json
import subprocess

import pytest
from git_helpers import apply, assert_sound, held, host, in_both_stores, in_every_format, subjects

HOST_COMMIT = "echo h >h; git add h; git commit -qm host"


@in_every_format
def test_next_commit_keeps_the_hosts(repo):
    repo.sh("echo guest >>b; git add b; git branch mine")
    host(repo, f"{HOST_COMMIT}; git gc -q")
    assert repo.sh("git status -s; git commit -qm guest; git show --format=%s --name-only; git fsck") == (
        "M  b\nguest\n\nb\n")
    apply(repo)
    assert subjects(repo)[:2] == ["guest", "host"] and host(repo, "git status -s; git branch --list mine") == "  mine\n"


def test_edits_to_one_file_merge_although_it_is_staged(repo):
    repo.sh("sed -i 1s/^/guest/ a; git add a")
    host(repo, "echo host >>a; git commit -qam host")
    assert repo.sh("git commit -qam guest; git show HEAD:a | grep -c 'guest\\|host'") == "2\n"


def test_lasting_sandbox_sees_the_hosts_commit(repo):
    name = repo.detach("sleep", "infinity")
    assert repo.cli("exec", name, "--", "sh", "-c", "echo guest >>b; git add b; git tag mine").returncode == 0
    host(repo, HOST_COMMIT)
    done = repo.cli("exec", name, "--", "sh", "-c", "git commit -qam guest; git log --format=%s -2; git ls-files h")
    assert done.stdout == "guest\nhost\nh\n", done.stderr


@in_both_stores
def test_refs_merge_by_name(repo):
    host(repo, "for name in gone dir/old moved dropped; do git branch $name HEAD~; done")
    repo.sh("git branch -qD gone; git branch mine; echo guest >>b; git commit -qam guest; git gc -q")
    host(repo, "git branch -f moved; git branch dir/new; git branch -qD dropped; git gc -q; git branch dir/newer")
    refs = "git for-each-ref --format='%(refname:short) %(subject)'"
    expected = "dir/new second\ndir/newer second\ndir/old first\nmain guest\nmine second\nmoved second\n"
    assert repo.sh(f"{refs}; git fsck --no-dangling; git tag later; git pack-refs --all") == expected
    apply(repo)
    assert host(repo, refs) == expected + "later guest\n"


@in_every_format
def test_stashes_merge(repo):
    host(repo, "echo 1 >>a; git stash push -qm old")
    repo.sh("echo 2 >>a; git stash push -qm guest")
    host(repo, "echo 3 >>b; git stash push -qm host")
    expected = "On main: again\nOn main: guest\nOn main: host\nOn main: old\n"
    assert repo.sh("echo 4 >>a; git stash push -qm again; git stash list --format=%gs") == expected
    apply(repo)
    assert host(repo, "git stash list --format=%gs") == expected
    assert_sound(repo)


@in_both_stores
@pytest.mark.parametrize("choice, parent", [("host", "host"), ("held", "guest")])
def test_divergence_stops_the_run(repo, choice, parent):
    repo.sh("echo guest >>b; git commit -qam guest")
    host(repo, f"{HOST_COMMIT}; git gc -q")
    done = repo.run("true")
    assert done.returncode == 125 and "both the host and the sandbox have committed" in done.stderr
    seen = repo.sh("git commit --allow-empty -qam next; git log --format=%s -2; git ls-files h",
                   flags=["--on-conflict", choice])
    assert seen == f"next\n{parent}\n" + "h\n" * (choice == "host")
    apply(repo, status=0 if choice == "host" else 1)


def test_divergence_stops_a_lasting_sandboxs_command_until_the_work_is_on_a_branch(repo):
    name = repo.detach("sleep", "infinity")
    assert repo.cli("exec", name, "--", "sh", "-c", "echo guest >>b; git commit -qam guest").returncode == 0
    host(repo, HOST_COMMIT)
    assert "both the host and the sandbox have committed" in repo.cli("exec", name, "--", "true").stderr
    apply(repo, "--branch", "work", name)
    done = repo.cli("exec", name, "--", "sh", "-c",
                    "git status -s; git log --format=%s -1; git log --format=%s -1 work")
    assert done.stdout == "host\nguest\n", done.stderr


def test_lasting_sandbox_goes_on_after_the_host_has_merged_its_commit(repo):
    name = repo.detach("sleep", "infinity")
    commit = "echo same >>b; GIT_AUTHOR_DATE=@1000000000 GIT_COMMITTER_DATE=@1000000000 git commit -qam same"
    assert repo.cli("exec", name, "--", "sh", "-c", commit).returncode == 0
    host(repo, f"{commit}; {HOST_COMMIT}")
    done = repo.cli("exec", name, "--", "sh", "-c", "git commit -q --allow-empty -m next; git log --format=%s -3")
    assert done.stdout == "next\nhost\nsame\n", done.stderr
    apply(repo, name)
    assert (subjects(repo)[0], host(repo, "git status -s")) == ("next", "")


def test_branch_that_was_packed_in_the_sandbox_can_be_deleted_after_the_host_has_moved(repo):
    repo.sh("git branch mine; git branch kept; git pack-refs --all")
    host(repo, f"{HOST_COMMIT}; git gc -q")
    repo.sh("git branch -qd mine")
    assert repo.sh("git branch") == "  kept\n* main\n"
    apply(repo)
    assert host(repo, "git branch") == "  kept\n* main\n"


@pytest.mark.parametrize("packing", ["git pack-refs --all; {move}", "{move}; git pack-refs --all"])
def test_deleted_branch_that_the_host_has_moved_stops_the_run(repo, packing):
    host(repo, "git branch dir/x HEAD~")
    repo.sh("git branch -qd dir/x")
    host(repo, packing.format(move="git branch -f dir/x"))
    assert "dir/x: the sandbox has deleted it, and the host has moved it" in repo.run("true").stderr


def test_host_that_has_taken_the_commit_is_no_divergence(repo):
    commit = "echo same >>b; GIT_AUTHOR_DATE=@1000000000 GIT_COMMITTER_DATE=@1000000000 git commit -qam same"
    repo.sh(commit)
    host(repo, f"{commit}; {HOST_COMMIT}")
    assert repo.sh("git log --format=%s -2; git status -s") == "host\nsame\n" and held(repo) == {}


def test_host_that_moves_during_a_run(repo):
    host(repo, "touch -d @1000 b")
    run = repo.start("run", "--", "sh", "-c", "git status -s; echo guest >>b; git add b; echo up; cat",
                     stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    host(repo, HOST_COMMIT)
    run.communicate()
    assert repo.sh("git status -s") == "M  b\n"


def test_refresh_makes_no_step_beside_staged_work(repo):
    repo.sh("echo guest >>b; git add b")
    for script in "touch -d @1000 a", HOST_COMMIT:
        host(repo, script)
        repo.sh("git status")
    assert len(json.loads(repo.cli("log", "--json").stdout)["steps"]) == 1


def test_undo_and_diff_of_one_step(repo):
    for name in "one", "two":
        repo.sh(f"echo {name} >>b; git commit -qam commit-{name}")
    shown = repo.cli("diff", "--step", "2").stderr
    assert "commit-two" in shown and "commit-one" not in shown
    assert repo.cli("undo").returncode == 0
    apply(repo)
    assert (subjects(repo)[0], host(repo, "git status -s")) == ("commit-one", "")
