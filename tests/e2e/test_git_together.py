"""The user commits, switches branch and edits beside a guest's git. Neither side's work is undone or taken along."""

import subprocess

import pytest
from git_helpers import apply, held, host, in_both_stores, subjects

HOST_COMMIT = "echo h >h; sed -i s/^18$/host/ a; git add h a; git commit -qm host"
OTHER_BRANCH = "git checkout -qb other; echo o >o; git add o; git commit -qm other; git checkout -q main"


def around(repo, before, meanwhile, after):
    run = repo.start("run", "--", "sh", "-ec", f"{before}; echo up; read line; {after}", stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    host(repo, meanwhile)
    output, errors = run.communicate("\n")
    assert run.returncode == 0, errors
    return output


def changed_lines(repo, commits):
    lines = host(repo, f"git log -p --format= {commits}").splitlines()
    return [line for line in lines if line[:1] in ("+", "-") and line[:3] not in ("+++", "---")]


@in_both_stores
@pytest.mark.parametrize("command", ["git add a", "git status -s >/dev/null", "true"])
def test_commit_during_a_run_is_not_undone(repo, command):
    host(repo, "touch -d @1000 b")
    around(repo, f"sed -i s/^2$/guest/ a; {command}", HOST_COMMIT, "git commit -qam guest")
    apply(repo)
    assert subjects(repo)[:2] == ["guest", "host"] and changed_lines(repo, "-1") == ["-2", "+guest"]
    assert host(repo, "git status -s") == ""


@in_both_stores
def test_guest_that_has_committed_stays_on_its_branch_during_a_run(repo):
    host(repo, OTHER_BRANCH)
    seen = around(repo, "echo 1 >>b; git commit -qam one", "git checkout -q other",
                  "echo 2 >>b; git commit -qm two b; git branch --show-current")
    assert seen == "main\n"
    apply(repo, status=1)
    host(repo, "git checkout -q main")
    apply(repo)
    assert (changed_lines(repo, "-2"), subjects(repo, "other")[0]) == (["+2", "+1"], "other")
    assert host(repo, "git status -s") == ""


@in_both_stores
def test_commit_lands_only_on_its_own_branch(repo):
    host(repo, OTHER_BRANCH)
    repo.sh("echo guest >>b; git commit -qam guest")
    host(repo, "git checkout -q other; git gc -q")
    assert "the host has left the branch" in repo.run("true").stderr
    assert "apply --branch main " in apply(repo, status=1)
    apply(repo, "--branch", "main")
    assert (subjects(repo, "main")[0], host(repo, "git status -s; git branch --show-current")) == ("guest", "other\n")
    assert held(repo) == {}
    apply(repo, "--undo")
    assert subjects(repo, "main")[0] == "second"


@in_both_stores
def test_hosts_commit_is_not_staged_on_the_guests_branch(repo):
    repo.sh("git checkout -qb fix; echo 1 >>b; git commit -qam one")
    host(repo, HOST_COMMIT)
    assert repo.sh("git diff --cached --name-only; echo 2 >>b; git add b; git commit -qm two") == ""
    assert "apply --branch fix " in apply(repo, status=1)
    apply(repo, "--branch", "fix")
    assert (changed_lines(repo, "main..fix"), held(repo)) == (["+2", "+1"], {})


@pytest.mark.parametrize("commit", ["; git commit -qam guest", ""])
@pytest.mark.parametrize("is_early", [True, False])
def test_branch_has_none_of_the_users_uncommitted_edits(repo, commit, is_early):
    edit = "sed -i s/^18$/mine/ a"
    host(repo, edit if is_early and not commit else "true")
    repo.sh("sed -i s/^2$/guest/ a" + commit)
    host(repo, edit)
    apply(repo, "--branch", "work")
    assert changed_lines(repo, "main..work") == ["-2", "+guest"] and "mine" in (repo.work / "a").read_text()


@pytest.mark.parametrize("guest, expected", [
    ("sed -i s/^18$/guest/ a", ["-18", "+guest"]), ("echo guest >h", ["+guest"]),
    ("rm a", [f"-{number}" for number in range(1, 21)])])
def test_branch_starts_before_a_commit_that_conflicts(repo, guest, expected):
    repo.sh(guest)
    host(repo, f"{HOST_COMMIT}; echo more | tee -a a >>h; git commit -qam more")
    apply(repo, "--branch", "work")
    assert (subjects(repo, "work")[1], changed_lines(repo, "main..work")) == ("second", expected)


def test_branch_leaves_out_a_conflict_with_what_was_never_committed(repo):
    host(repo, r"printf '\0one' >data; git add data; git commit -qm data; printf '\0two' >data")
    repo.sh(r"printf '\0guest' >data; echo guest >>b")
    host(repo, r"printf '\0host' >data; git commit -qam host")
    assert "not on the branch: data" in apply(repo, "--branch", "work")
    assert (changed_lines(repo, "main..work"), set(held(repo))) == (["+guest"], {"data"})


def test_branch_has_a_committed_move_of_a_file_that_the_host_has_deleted(repo):
    repo.sh("git mv b moved; git commit -qm move")
    host(repo, "git rm -q b")
    apply(repo, "--branch", "work")
    assert host(repo, "git show work:moved") == "b\n"


def test_apply_is_undone_beside_what_was_staged_since(repo):
    repo.sh("echo guest >>b; git commit -qam guest")
    apply(repo)
    host(repo, "echo mine >>a; git add a")
    apply(repo, "--undo")
    assert (subjects(repo)[0], host(repo, "git status -s")) == ("second", "M  a\n")


def test_force_names_the_commit_that_it_leaves(repo):
    repo.sh("echo guest >>b; git commit -qam guest")
    host(repo, HOST_COMMIT)
    assert "main leaves your commit " + host(repo, "git rev-parse HEAD")[:12] in apply(repo, "--force")


def test_repository_whose_objects_have_other_names_can_be_cloned(repo):
    host(repo, "git clone -q . in; ln b same")
    assert repo.sh("git clone -q in out; cat out/b") == "b\n"
    assert repo.sh("ln b third; echo more >>third; stat -c %i b same | uniq | wc -l") == "2\n"
