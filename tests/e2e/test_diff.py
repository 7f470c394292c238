"""What `diff` shows: everything that would land, in a form that a person can read and git can apply."""

import re
import shutil

import pytest
from test_mcp import Session
from test_review import held, on_host


def on_terminal(box, arguments="", **variables):
    """Gives the status of `agentsentry diff ARGUMENTS` and all that a terminal got from it."""
    done = box.host("script", "-qec", f"{box.program} diff {arguments}", "/dev/null", env={"NO_COLOR": "1"} | variables)
    return done.returncode, done.stdout


def screen(box, arguments="", **variables):
    status, text = on_terminal(box, arguments, **variables)
    assert status == 0, text
    return text


def apply_with_git(box):
    """Gives what `diff` said on standard error."""
    shown = box.cli("diff", text=False)
    done = box.host("git", "apply", input=shown.stdout, text=False)
    assert (shown.returncode, done.returncode) == (0, 0), shown.stderr + done.stderr
    return shown.stderr.decode()


def test_patch_has_the_hunks_that_git_would_write(box):
    on_host(box, "seq 40 >file; cp file ../before")
    edit = "sed -i '2s/$/x/; 9d; 17a new\n40s/.*/end/' file; truncate -s -1 file"
    box.sh(edit)
    patch = box.cli("diff").stdout
    reference = on_host(box, f"{edit}; diff -u ../before file || true")
    assert patch.splitlines()[3:] == reference.splitlines()[2:]


def test_paths_count_from_the_top_of_the_repository(repository):
    repository.sh("echo more >>a", flags=["--workspace", "."], cwd=repository.work / "src")
    patch = repository.cli("diff", cwd=repository.work / "src").stdout
    assert patch.startswith("diff --git a/src/a b/src/a\n")
    assert repository.host("git", "apply", "--check", input=patch).returncode == 0


def test_terminal_gets_colour_and_none_of_the_guests_control_characters(box):
    box.sh(r"printf 'a\033]0;title\007\n' >$'name\033[2J'")
    screen = box.host("script", "-qec", f"{box.program} diff; {box.program} diff --stat", "/dev/null").stdout
    assert "\033[32m+a\\x1b]0;title" in screen and "\033]" not in screen and "\033[2J" not in screen


def test_diff_shows_some_paths_and_what_is_staged(repository):
    repository.sh("mkdir folder; echo 1 >folder/one; echo 2 >two; git add folder two")
    patch = repository.cli("diff", "--", "folder")
    assert "folder/one" in patch.stdout and "two" not in patch.stdout and patch.stderr == ""
    assert "staged  two" in repository.cli("diff").stderr
    assert "`agentsentry diff -- folder/one`" in repository.cli("diff", "folder/one").stderr


@pytest.mark.parametrize("before, script", [
    ("echo 'echo one' >build", r"printf 'echo MARK\n#\0\n' >>build"),
    ("echo 'echo one' >build", r"{ head -c 9000 /dev/urandom; printf '\0\necho MARK\n'; } >build"),
    ("true", r"{ echo 'echo MARK'; head -c 9000 /dev/zero; } >build"),
    ("true", r"printf '#\0\necho MARK and more\n' >build"),
    ("true", r"{ printf '#!/bin/sh\necho MARK\n\0'; head -c 9000 /dev/urandom; } >build"),
])
def test_nul_hides_no_text(repository, before, script):
    on_host(repository, before)
    digest = repository.sh(f"{script}; sha1sum build")
    assert "+echo MARK" in screen(repository) and b"+echo MARK" in repository.cli("diff", text=False).stdout
    assert "invisible characters in build" in apply_with_git(repository)
    assert on_host(repository, "sha1sum build") == digest


def test_binary_content_is_only_named_on_a_terminal(box):
    box.sh("cp /bin/true program; head -c 100 /dev/zero >zeros")
    assert screen(box).count("Binary file: 0 bytes before") == 2
    assert box.cli("diff", "--stat").stdout.count("binary") == 2


def test_invisible_characters_are_spelt_out(box):
    box.sh("printf 'a\u200bb \u202e \U000e0041 c\\rd\\r\\n\u2764\ufe0f é\\n' >'n\u2060'; printf 'dos\\r\\n' >plain")
    text = screen(box)
    assert "+a<U+200B>b <U+202E> <U+E0041> c\\x0dd\\x0d\n+\u2764\ufe0f é\n" in text and "b/n<U+2060>" in text
    [said] = box.cli("diff").stderr.splitlines()
    assert "invisible characters in n<U+2060>" in said


def test_modes_attributes_and_links_are_shown(box):
    on_host(box, "echo x | tee private tool same >tagged; chmod 600 private; mkdir folder")
    box.sh("""chmod 666 private; chmod +x tool; chmod 1777 folder; mkdir -m 700 new; touch new/usual; ln -s tool link
        install -m 777 /dev/null open; touch -d @1000 same
        python3 -c 'import os; os.setxattr("tagged", "user.note", b"a\\0b")'""")
    for text in box.cli("diff").stderr, box.cli("diff", "--stat").stderr, screen(box):
        assert [line.split(": ", 1)[1] for line in text.splitlines() if re.search(": (mode|attribute) of ", line)] == [
            "mode of folder/: from 755 to 1777, which lets everybody write",
            "mode of new/: 700",
            "mode of open: 777, which lets everybody write",
            "mode of private: from 600 to 666, which lets everybody write",
            "attribute of tagged: user.note=a\\x00b"]
        assert "new times on 1 file" in text
    assert "old mode 100600\nnew mode 100666" in screen(box) and "symbolic link" in screen(box)
    assert "link to tool" in box.cli("diff", "--stat").stdout


def test_hooks_and_settings_are_shown_as_text_beside_the_patch(repository):
    repository.sh("echo 'echo HOOK' >.git/hooks/pre-commit; git config alias.st ALIAS; echo more >>b")
    for text in screen(repository), apply_with_git(repository):
        assert "+echo HOOK" in text and "+\tst = ALIAS" in text
    assert on_host(repository, "cat b") == "two\nmore\n"


def test_git_takes_a_binary_patch_in_a_sha256_repository(box):
    on_host(box, r"git init -q --object-format=sha256; printf 'a\0b' | tee changed >gone")
    box.sh(r"printf 'c\0d' | tee changed >added; rm gone")
    apply_with_git(box)
    assert on_host(box, "ls; cat *") == "added\nchanged\nc\0dc\0d"


@pytest.mark.parametrize("set_up", [
    "git lfs install --local; git lfs track '*.big'",
    "git config filter.strip.clean 'tr -d a'; echo '*.big filter=strip' >.gitattributes",
])
def test_git_takes_the_patch_of_a_filtered_file(repository, set_up):
    if "lfs" in set_up and not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    on_host(repository, set_up + r"""; printf 'a\0b' | tee binary.big >gone.big; echo a line >'text é.big'
        git add .; git commit -qm second""")
    repository.sh(r"printf 'c\0d' >binary.big; rm gone.big; echo MARK >>'text é.big'; echo new >new.big")
    assert "+MARK" in apply_with_git(repository)
    assert on_host(repository, "cat *.big") == "c\0dnew\na line\nMARK\n"


def test_ignored_files_are_one_line_for_each_folder(repository):
    on_host(repository, r"printf 'modules/\n*.o\n' >.gitignore; touch src/old.o")
    repository.sh("""mkdir -p modules/{a,b} .venv/lib; seq 500 | tee modules/{a,b}/{1,2,3} >/dev/null
        echo '*' >.venv/.gitignore; touch .venv/lib/x src/{1,2,3,4}.o one.o two.o; rm src/old.o; echo more >>b""")
    done = repository.cli("diff")
    assert done.stdout.count("diff --git") == 1
    assert [line.removeprefix("agentsentry: ignored: ") for line in done.stderr.splitlines()[:-1]] == [
        ".venv/ (2 added; 2 bytes)", "modules/ (6 added; 11.1 KiB)", "files in src/ (4 added, 1 deleted)",
        "one.o, two.o (2 added)"]
    assert held(repository)["modules/a/1"]["ignored"] and not held(repository)["b"]["ignored"]
    assert repository.cli("diff", "--all").stdout.count("diff --git") == 16
    assert repository.cli("diff", "--", "modules/a").stdout.count("diff --git") == 3
    assert "b/one.o" in repository.cli("diff", "--", "one.o").stdout


def test_moved_file_is_a_rename_and_a_moved_folder_one_line(repository):
    on_host(repository, "mkdir src/deep; seq 100 | tee src/{1,2,3,edited,gone} src/deep/{1,2} script >/dev/null")
    move = "mv src lib; echo more >>lib/edited; rm lib/gone; mv b 'é b'; chmod +x 'é b'; mv script .envrc"
    listing = "find . -name .git -prune -o -type f -printf '%m %p ' -exec cksum {} ';' | sort"
    expected = repository.sh(f"{move}; {listing}")
    for arguments in [], ["--step", "1"]:
        assert [" ".join(line.split()) for line in repository.cli("diff", "--stat", *arguments).stdout.splitlines()
                if "=>" in line and "envrc" not in line] == [
            "src/ => lib/ | renamed 6 files", "src/edited => lib/edited | renamed +1 -0", "b => é b | renamed +0 -0"]
    text = screen(repository)
    assert "renamed src/ to lib/, with 6 unchanged files" in text and "deep" not in text
    assert "rename from b\nrename to é b\n" in text and "+++ b/.envrc\n@@ -0,0 +1,100 @@" in text
    apply_with_git(repository)
    assert on_host(repository, listing) == expected


def test_start_up_files_of_the_sandboxs_home_are_named(repository):
    repository.sh("echo x >>~/.bashrc; mkdir -p ~/.cache/x; touch ~/.cache/x/.envrc ~/notes")
    done = repository.cli("diff")
    [said] = done.stderr.splitlines()
    assert done.stdout == "" and said.endswith("never lands: ~/.bashrc (a shell start-up file)")


def test_agent_is_shown_the_same_over_mcp(repository):
    session = Session(repository)
    session.run("""chmod 666 b; echo HOOK >.git/hooks/post-merge; echo out >.gitignore; mkdir out; touch out/1 out/2
        printf 'a\u202eb\\n' >text""")
    text = session.call("diff")["text"]
    for line in "new mode 100666", "+HOOK", "+a<U+202E>b", "# ignored: out/ (2 added)":
        assert line in text.splitlines()


def test_pager_gets_the_patch_and_the_notes(box):
    box.sh("echo text >file; mkfifo pipe")
    lines = screen(box, PAGER="false", AGENTSENTRY_PAGER="sed \"s/^/$LESS:/\"").splitlines()
    assert all(line.startswith("FRX:") for line in lines)
    assert lines[-2:] == ["FRX:+text", "FRX:agentsentry: not in the patch: added pipe"]
    assert "+text" in box.cli("diff", env={"PAGER": "false"}).stdout
    assert "+text" in screen(box, "--no-pager", PAGER="false")
    assert "+text" in screen(box, PAGER="false", GIT_PAGER="")


def test_quitting_the_pager_is_no_error_but_a_missing_one_is(box):
    box.sh("seq 200000 >file")
    assert screen(box, PAGER="head -1") == "diff --git a/file b/file\n"
    status, text = on_terminal(box, PAGER="no-such-pager")
    assert status == 125 and "cannot run the pager `no-such-pager`" in text


def test_stat_counts_the_lines_of_huge_files_in_little_memory(box):
    on_host(box, "seq -f %060.0f 1000000 >long")
    box.sh("""{ seq 50000; sed '300000d; 700000s/$/x/' long; } >new; mv new long
        head -c 60000000 /dev/zero | tr '\\0' x >wide""")
    done = box.host("prlimit", f"--data={24 << 20}", box.program, "diff", "--stat")
    assert [line.split() for line in done.stdout.splitlines()[:2]] == [
        ["long", "|", "modified", "+50001", "-2"], ["wide", "|", "added", "+1", "-0"]]
