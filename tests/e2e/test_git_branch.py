"""apply --branch."""

import shutil

import pytest
from git_helpers import STATE, apply, assert_sound, held, host, in_every_format, subjects

OWN_STATE = STATE.replace("git for-each-ref", "git for-each-ref refs/heads/main") + "; cat a b; ls -A"


@in_every_format
def test_branch_has_the_commits_and_the_rest(repo):
    host(repo, "echo build >.gitignore; git add .; git commit -qm ignore")
    repo.sh("""sed -i 1s/^/guest/ a; git commit -qam guest; echo left >>a; rm b; mkdir new build; echo x >new/tool
        chmod +x new/tool; ln -s a link; echo o >build/out; echo API_KEY=sk-0123456789abcdefghijklmn >.env""")
    before = host(repo, f"echo host >>a; git commit -qam host; echo dirty >>src/c; {OWN_STATE}")
    assert "secrets: .env" in apply(repo, "--branch", "agent/x")
    assert host(repo, OWN_STATE) == before
    assert subjects(repo, "agent/x")[1:3] == ["guest", "ignore"]
    assert host(repo, "git diff-tree -r --name-status agent/x~ agent/x").split() == [
        "M", "a", "D", "b", "A", "link", "A", "new/tool"]
    assert host(repo, "git ls-tree -r agent/x link new | cut -c-6; git show agent/x:a | tail -2") == (
        "120000\n100755\n20\nleft\n")
    assert set(held(repo)) == {".env", "build/out"}
    assert_sound(repo)


def test_files_alone_make_one_commit_and_undo_takes_it_back(repo):
    repo.sh("echo guest >>b")
    apply(repo, "--branch", "work")
    assert host(repo, "git log --format=%an main..work; git show work:b; git status -s") == "Test\nb\nguest\n"
    host(repo, "git checkout -q work")
    assert "checked out" in repo.cli("apply", "--undo").stderr
    host(repo, "git checkout -q main")
    apply(repo, "--undo")
    assert host(repo, "git branch") == "* main\n" and set(held(repo)) == {"b"}


def test_amended_commit_goes_to_a_branch_of_a_linked_worktree(repo):
    host(repo, "git worktree add -q ../linked")
    repo.sh("git commit -q --amend -m amended; git tag mine", cwd=repo.top / "linked")
    apply(repo, "--branch", "work", cwd=repo.top / "linked")
    assert (subjects(repo, "work"), subjects(repo, "linked")) == (["amended", "first"], ["second", "first"])
    assert [path.rpartition(".git/")[2] for path in held(repo, cwd=repo.top / "linked")] == ["refs/tags/mine"]


def test_hidden_file_is_put_back(repo):
    repo.sh("echo work >>a; git commit -qam work", flags=["--hide", "b"])
    apply(repo, "--branch", "work")
    assert host(repo, "git diff --name-only main work") == "a\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_filters_are_stood_in_for(repo):
    host(repo, """git lfs install; git lfs track '*.bin'; printf '*.txt text\\n*.key filter=crypt\\n' >>.gitattributes
        git add .; git commit -qm attributes""")
    repo.sh(r"echo large >x.bin; printf 'a\r\n' >x.txt; echo plain >x.key")
    assert "needs the filter crypt: x.key" in apply(repo, "--branch", "work")
    assert host(repo,
                "git checkout -q work; git status -s; cat x.*; git cat-file -s :x.txt; git show :x.bin | wc -l") == (
        "large\na\n2\n3\n")


@pytest.mark.parametrize("name, message", [("main", "already"), ("a..b", "cannot be"), ("main/x", "cannot make")])
def test_bad_name_lands_nothing(repo, name, message):
    repo.sh("echo guest >>b")
    assert message in apply(repo, "--branch", name, status=125)
    assert host(repo, "git branch; git status -s") == "* main\n" and set(held(repo)) == {"b"}


def test_workspace_in_no_repository(box):
    box.sh("echo x >x")
    assert "needs a git repository" in apply(box, "--branch", "work", status=125)
