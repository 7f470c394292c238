"""Steps: log, undo, and taking back a discard or an apply."""

import json
import os
import subprocess

import pytest

from test_review import apply, held, on_host


def steps(box, *name):
    return json.loads(box.cli("log", "--json", *name).stdout)["steps"]


def succeeds(box, *arguments, **options):
    done = box.cli(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def in_sandbox(box, name, script):
    done = box.cli("exec", name, "--", "bash", "-euc", script)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stored_bytes(box):
    return int(on_host(box, f"du -sb {box.state} | cut -f1"))


def host_tree(box):
    return on_host(box, r"""find . ! -type d -printf '%p %y %m %T@ %s %l\n' -o -printf '%p %m\n' | sort
        find . -type f | sort | xargs -r cksum""")


def test_log_lists_each_run_that_changed_something(box):
    box.run("sh", "-c", "echo 1 >a; echo 1 >b")
    box.run("cat", "a")
    box.run("rm", "b")
    assert [(step["step"], step["command"], step["changes"]) for step in steps(box)] == [
        (1, ["sh", "-c", "echo 1 >a; echo 1 >b"], 2), (2, ["rm", "b"], 1)]
    assert "rm b" in box.cli("log").stdout.splitlines()[2]


def test_log_shows_a_command_as_text(box):
    box.run("touch", "a\033]0;title\007")
    assert "\033" not in box.cli("log").stdout


def test_diff_of_a_step_is_against_the_step_before(box):
    on_host(box, "seq 9 >file")
    box.sh("sed -i s/1/one/ file; echo x >gone")
    on_host(box, "sed -i s/9/nine/ file")
    box.sh("sed -i s/5/five/ file; rm gone")
    changed = [line for line in succeeds(box, "diff", "--step", "2").splitlines() if line[:1] in "+-"
               and line[1] not in "+-"]
    assert changed == ["-5", "+five", "-x"]
    assert "-1\n+one\n" in succeeds(box, "diff", "--step", "1")
    assert "no step 3" in box.cli("diff", "--step", "3").stderr


def test_undo_goes_back_step_by_step_and_comes_forward_again(box):
    on_host(box, "echo 0 >file; mkdir folder; echo kept >folder/old")
    for script in "echo 1 >>file", "echo 2 >>file; rm -r folder", "mv file moved; echo 3 >~/note":
        box.sh(script)
    look = "cat file moved folder/old ~/note 2>/dev/null | xargs || true"
    succeeds(box, "undo")
    assert box.sh(look) == "0 1 2\n"
    succeeds(box, "undo", "--to", "0")
    assert (box.sh(look), steps(box), held(box)) == ("0 kept\n", [], {})
    succeeds(box, "undo", "--undo")
    assert box.sh(look) == "0 1 2\n"
    succeeds(box, "undo", "--undo")
    assert (box.sh(look), len(steps(box))) == ("0 1 2 3\n", 3)
    assert box.cli("undo", "--undo").returncode == 1


def test_undone_step_comes_back_merged_with_a_later_one(box):
    on_host(box, "seq 9 >file")
    box.sh("sed -i s/1/one/ file")
    succeeds(box, "undo")
    box.sh("sed -i s/9/nine/ file")
    succeeds(box, "undo", "--undo")
    assert box.sh("sed -n '1p;$p' file") == "one\nnine\n"


def test_hard_links_last_from_step_to_step(box):
    box.sh("echo 1 >a; ln a b; mkdir d; ln a d/c; ln a ~/cached")
    assert box.sh("echo 2 >>b; rm a; stat -c %h b") == "3\n"
    assert box.sh("cat d/c ~/cached; stat -c %h d/c; [ b -ef d/c ]") == "1\n2\n1\n2\n3\n"
    succeeds(box, "undo")
    assert box.sh("cat d/c; stat -c %h a") == "1\n4\n"


def test_discard_of_paths_drops_only_those_and_can_be_taken_back(box):
    on_host(box, "mkdir old; echo 1 >old/a; echo 2 >old/b")
    box.sh("rm -r old; mkdir new; echo 3 >new/c; echo 4 >d")
    succeeds(box, "discard", "--", "old/a", "new")
    assert box.sh("find . -type f | sort | xargs") == "./d ./old/a\n"
    assert "no change is held at typo" in box.cli("discard", "--", "d", "typo").stderr and "d" in held(box)
    succeeds(box, "discard", "--undo")
    assert box.sh("find . -type f | sort | xargs; [ ! -e old ]") == "./d ./new/c\n"


def test_discarded_sandbox_comes_back_even_if_its_name_is_in_use(box):
    box.sh("echo first >file")
    succeeds(box, "discard")
    assert box.sh("ls") == "" and "is back" in succeeds(box, "discard", "--undo") and box.sh("cat file") == "first\n"
    succeeds(box, "discard")
    box.sh("echo second >file")
    name = succeeds(box, "discard", "--undo").split("`")[1].split()[-1]
    assert "+first" in succeeds(box, "diff", name) and box.sh("cat file") == "second\n"


def test_apply_is_taken_back_exactly(box):
    on_host(box, """mkdir -m 750 folder gone; echo 1 >folder/a; echo 2 >gone/b; echo 3 >one; echo 4 >two; ln -s one link
        echo 5 >mode; echo 6 >becomes; touch -d @1000 one two mode""")
    before = host_tree(box)
    box.sh("""mv folder moved; rm -r gone link becomes; mv one x; mv two one; mv x two; chmod 700 mode
        mkdir -p becomes/deep; echo 7 >becomes/deep/file; echo 8 >gone""")
    changes = held(box)
    apply(box)
    after = host_tree(box)
    assert on_host(box, "cat moved/a one two gone") == "1\n4\n3\n8\n" and held(box) == {} and steps(box) == []
    apply(box, "--undo")
    assert (host_tree(box), held(box), len(steps(box))) == (before, changes, 1)
    apply(box)
    assert host_tree(box) == after


def test_apply_is_not_taken_back_over_the_users_edit(box):
    on_host(box, "echo old >file")
    box.sh("echo guest >file; echo new >other")
    apply(box)
    on_host(box, "echo user >>file")
    assert "cannot put back file" in apply(box, "--undo", status=1) and (box.work / "other").exists()
    kept = apply(box, "--undo", "--force").split(" as ")[1].splitlines()[0]
    assert on_host(box, f"cat * {kept}") == "old\nguest\nuser\n"


def test_steps_after_an_apply_stay_on_top_when_it_is_taken_back(box):
    box.sh("echo 1 >file")
    apply(box)
    box.sh("echo 2 >>file")
    apply(box, "--undo")
    assert (os.listdir(box.work), box.sh("cat file"), len(steps(box))) == ([], "1\n2\n", 2)
    succeeds(box, "undo")
    assert box.sh("cat file") == "1\n"


def test_apply_lands_nothing_that_the_last_diff_did_not_show(box):
    box.sh("echo 1 >a; echo 1 >b; echo 1 >junk")
    succeeds(box, "diff")
    box.sh("echo 2 >a; echo 2 >c; rm b")
    said = apply(box, status=1)
    assert all(line in said for line in ("changed again: a", "new: c", "no longer changed: b"))
    assert not os.listdir(box.work)
    succeeds(box, "diff", "--", "a")
    assert "new: c" in apply(box, status=1)
    succeeds(box, "diff", "--stat")
    succeeds(box, "discard", "--", "junk")
    apply(box)
    assert sorted(os.listdir(box.work)) == ["a", "c"]


def test_apply_takes_no_other_sandbox_than_the_one_shown(box):
    box.sh("echo 1 >shown", ["--name", "first"])
    succeeds(box, "diff")
    box.sh("echo 2 >unseen", ["--name", "second"])
    assert "showed sandbox first" in apply(box, status=1)
    succeeds(box, "diff", "first")
    apply(box)
    apply(box, status=1)
    assert os.listdir(box.work) == ["shown"]


def test_prune_frees_only_what_is_kept_for_undoing(box):
    box.sh("head -c 4m /dev/urandom >big", ["--name", "gone"])
    succeeds(box, "discard", "gone")
    box.sh("head -c 4m /dev/urandom >big")
    box.sh("echo small >big")
    assert "nothing has expired" in succeeds(box, "prune") and stored_bytes(box) > 8_000_000
    succeeds(box, "prune", "--all")
    assert stored_bytes(box) < 1_000_000 and box.sh("cat big") == "small\n"
    assert "no longer kept" in box.cli("undo").stderr and box.cli("discard", "--undo", "gone").returncode == 1
    succeeds(box, "undo", "--to", "0")


def test_what_is_kept_for_undoing_expires_after_seven_days(box):
    box.sh("echo x >file")
    succeeds(box, "discard")
    [kept] = (box.state / "agentsentry/discarded").iterdir()
    time, name = kept.name.split("-", 1)
    kept.rename(kept.with_name(f"{int(time) - 8 * 86400 * 10**9}-{name}"))
    assert box.cli("discard", "--undo").returncode == 1
    succeeds(box, "prune")
    assert not list(kept.parent.iterdir())


def test_each_exec_is_a_step_and_is_undone_while_the_sandbox_runs(box):
    on_host(box, "mkdir folder; echo 0 >folder/file")
    name = box.detach()
    in_sandbox(box, name, "echo 1 >>folder/file")
    in_sandbox(box, name, "ls")
    in_sandbox(box, name, "mv folder moved; echo 2 >>moved/file; mkdir -p new/deep; ln -s x new/deep/link")
    assert [step["changes"] for step in steps(box, name)] == [1, 3]
    succeeds(box, "undo", name)
    assert in_sandbox(box, name, "find . | sort | xargs; cat folder/file") == ". ./folder ./folder/file\n0\n1\n"
    succeeds(box, "undo", "--undo", name)
    apply(box, name)
    on_host(box, "echo 3 >>moved/file; rm -r new")
    assert in_sandbox(box, name, "echo 4 >>moved/file; ls; xargs <moved/file") == "moved\n0 1 2 3 4\n"
    assert set(held(box, name)) == {"moved/file"} and not held(box, name)["moved/file"]["conflict"]


@pytest.mark.parametrize("writer", [
    "exec 3>>log; while read -r line; do echo $line >&3; echo; done",
    """python3 -uc 'import mmap, os, sys
os.write(fd := os.open("log", os.O_RDWR | os.O_CREAT), b"?\\n?\\n?\\n"); page = mmap.mmap(fd, 6); os.close(fd)
for at, line in enumerate(sys.stdin): page[2 * at] = ord(line[0]); print()'""",
])
def test_file_that_stays_open_moves_on_from_layer_to_layer(box, writer):
    process = box.start("run", "--name", "s", "--", "bash", "-c", writer, stdin=subprocess.PIPE, bufsize=1)

    def write(line):
        process.stdin.write(f"{line}\n")
        process.stdout.readline()

    write(1)
    in_sandbox(box, "s", "true")
    write(2)
    in_sandbox(box, "s", "echo x >other")
    assert "+2" not in succeeds(box, "diff", "--step", "1", "s")
    succeeds(box, "undo", "s")
    assert "log is open for writing" in box.cli("undo", "s").stderr
    assert "log is open for writing" in box.cli("discard", "s", "--", "log").stderr
    apply(box, "s")
    write(3)
    process.communicate(timeout=30)
    assert (box.work / "log").read_text().startswith("1\n2\n") and "3" not in (box.work / "log").read_text()
    apply(box, "s")
    assert on_host(box, "cat *") == "1\n2\n3\n"


def test_undo_and_apply_wait_for_no_command_in_flight(box):
    name = box.detach()
    in_sandbox(box, name, "echo x >file")
    process = box.start("exec", name, "--", "sh", "-c", "echo up; cat", stdin=subprocess.PIPE)
    process.stdout.readline()
    assert all("in flight" in box.cli(command, name).stderr for command in ("undo", "apply"))
    process.communicate(timeout=30)
    apply(box, name)


def test_runs_that_overlap_start_from_what_is_held_and_merge(box):
    on_host(box, "seq 9 >file")
    box.sh("echo first >held")
    script = "cat held; read; sed -i s/1/one/ file; echo slow >both"
    slow = box.start("run", "--", "bash", "-c", script, stdin=subprocess.PIPE)
    assert slow.stdout.readline() == "first\n"
    assert box.sh("cat held; sed -i s/9/nine/ file; echo quick >both") == "first\n"
    assert "both was changed by another run" in slow.communicate("\n", timeout=30)[1]
    assert box.sh("sed -n '1p;$p' file; cat both") == "one\nnine\nslow\n"
    succeeds(box, "undo")
    assert box.sh("cat both") == "quick\n"


def test_discard_of_a_run_beside_another_drops_only_its_own_steps(box):
    first, second = box.detach(), box.detach()
    in_sandbox(box, first, "echo 1 >one")
    assert in_sandbox(box, second, "cat one; echo 2 >two") == "1\n"
    succeeds(box, "stop", first)
    assert f"sandbox {second} is running" in box.cli("discard", first).stderr
    succeeds(box, "stop", second)
    succeeds(box, "discard", second)
    box.detached.clear()
    assert set(held(box)) == {"one"}


def test_home_lasts_past_apply_until_discard(box):
    box.sh("git config --global alias.st status; echo x >file")
    apply(box)
    assert box.sh("git config alias.st") == "status\n" and not os.listdir(box.home) and box.cli("ls").stdout
    succeeds(box, "discard")
    assert box.run("git", "config", "alias.st").returncode == 1


def test_volume_is_held_like_the_workspace(box):
    on_host(box, "mkdir ../data; echo old >../data/file")
    flags, path = ["-v", f"{box.top}/data:/data:hold"], box.top / "data/file"
    box.sh("echo new >/data/file", flags)
    assert (path.read_text(), box.sh("cat /data/file", flags), set(held(box))) == ("old\n", "new\n", {str(path)})
    assert "only a folder" in box.run("true", flags=["-v", f"{path}:/file:hold"]).stderr
    assert "held already" in box.run("true", flags=["-v", f"{box.work}:/again:hold"]).stderr
    apply(box, "--", path)
    assert path.read_text() == "new\n"


def test_mode_time_and_rename_copy_no_content(box):
    on_host(box, "mkdir data; head -c 8m /dev/urandom | tee data/big >other")
    inode = (box.work / "data/big").stat().st_ino
    box.sh("mv data moved; chmod 600 other; touch -d @1000 other")
    assert stored_bytes(box) < 1_000_000 and box.sh("cmp moved/big other; stat -c '%a %Y' other") == "600 1000\n"
    apply(box)
    assert (box.work / "moved/big").stat().st_ino == inode and stored_bytes(box) < 1_000_000
    assert on_host(box, "ls; stat -c '%a %Y' other") == "moved\nother\n600 1000\n"


def test_path_that_is_too_long_is_refused_where_it_is_made(box):
    script = """import errno, os
def descend():
    for depth in range(100):
        try: os.mkdir("d" * 200)
        except OSError as error: return errno.errorcode[error.errno]
        os.chdir("d" * 200)
top = os.getcwd(); print(descend()); os.chdir(top); os.makedirs("e" * 250)
try: os.rename("d" * 200, "e" * 250 + "/" + "d" * 200)
except OSError as error: print(errno.errorcode[error.errno])"""
    assert box.run("python3", "-c", script).stdout == "ENAMETOOLONG\nENAMETOOLONG\n"
    succeeds(box, "discard", "--", "d" * 200)


def test_attributes_of_files_and_folders_are_held_landed_and_taken_back(box):
    on_host(box, "mkdir folder; echo x >file")
    os.setxattr(box.work / "file", "user.old", b"1")

    def attributes():
        return os.listxattr(box.work / "file"), os.listxattr(box.work / "folder")

    box.run("python3", "-c", "import os; os.removexattr('file', 'user.old'); os.setxattr('folder', 'user.new', b'2')")
    shown = succeeds(box, "diff")
    assert "user.old is removed" in shown and "user.new=2" in shown and attributes() == (["user.old"], [])
    apply(box)
    assert attributes() == ([], ["user.new"])
    succeeds(box, "apply", "--undo")
    assert attributes() == (["user.old"], [])


def test_reader_sees_a_write_after_a_step_that_changed_nothing(box):
    on_host(box, "echo old >file")
    succeeds(box, "run", "-d", "--name", "kept")
    try:
        in_sandbox(box, "kept", """mkfifo /tmp/go /tmp/seen; echo old >file
            setsid sh -c 'exec 3<file; echo >/tmp/seen; read line </tmp/go; cat <&3 >/tmp/seen' </dev/null &>/dev/null &
            read line </tmp/seen""")
        in_sandbox(box, "kept", "true")
        assert in_sandbox(box, "kept", "echo new >file; echo >/tmp/go; cat /tmp/seen") == "new\n"
    finally:
        box.cli("stop", "kept")


def test_hunk_that_landed_is_held_again_although_the_rest_was_discarded(box):
    on_host(box, "seq 30 >a; echo b >b")
    box.sh("sed -i 's/^2$/two/; s/^28$/late/' a; rm b")
    box.cli("apply", "-p", input="y\nn\nn\n")
    assert ", at a;" in succeeds(box, "discard", "--", "a")
    succeeds(box, "apply", "--undo")
    assert "two" not in (box.work / "a").read_text() and box.sh("grep two a") == "two\n"
