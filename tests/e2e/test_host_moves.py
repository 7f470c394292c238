"""Held changes while the user goes on working on the host."""

import os
import subprocess

import pytest

from test_history import in_sandbox, steps, succeeds
from test_review import apply, held, on_host


@pytest.fixture
def both_edited(box):
    on_host(box, "seq 9 >file")
    box.sh("sed -i s/5/held/ file")
    on_host(box, "sed -i s/5/host/ file")
    return box


def test_edits_to_different_lines_merge_before_a_run_and_at_apply(box):
    on_host(box, "seq 5 >file")
    box.sh("sed -i s/2/held/ file")
    on_host(box, "sed -i s/3/host/ file; chmod +x file")
    assert box.sh("xargs <file; [ -x file ]") == "1 held host 4 5\n" and len(steps(box)) == 1
    assert "-3" not in succeeds(box, "diff") and "-host" not in succeeds(box, "diff")
    on_host(box, "seq 5 >file; echo later >>file")
    apply(box)
    assert on_host(box, "xargs <file; [ -x file ]") == "1 held 3 4 5 later\n"


def test_edit_that_the_user_makes_in_mid_run_merges(box):
    on_host(box, "seq 9 >file; seq 9 >other")
    script = "sed -i s/1/one/ file; cat other >/dev/null; echo up; read; sed -i s/1/one/ other"
    process = box.start("run", "--", "bash", "-c", script, stdin=subprocess.PIPE)
    process.stdout.readline()
    on_host(box, "sed -i s/9/nine/ file other; sleep 0.2")
    process.communicate("\n", timeout=30)
    apply(box)
    assert on_host(box, "sed -sn '1p;$p' file other") == "one\nnine\n" * 2


def test_conflict_stops_the_next_run_and_names_the_ways_out(both_edited):
    done = both_edited.run("touch", "ran")
    assert done.returncode == 125 and "ran" not in held(both_edited)
    assert all(words in done.stderr for words in ("conflict in file", "--on-conflict", "discard", "apply --force"))


def test_each_side_of_a_conflict_can_be_run_without_settling_it(both_edited):
    seen = [both_edited.sh("grep -v '^[0-9]' file | xargs", ["--on-conflict", side])
            for side in ("host", "held", "markers")]
    assert seen == ["host\n", "held\n", "<<<<<<< held held ======= host >>>>>>> host\n"]
    assert both_edited.run("true").returncode == 125


def test_conflict_is_settled_by_editing_its_markers(both_edited):
    both_edited.sh("sed -i '/^[<=>]/d' file", ["--on-conflict", "markers"])
    apply(both_edited)
    assert on_host(both_edited, "xargs <file") == "1 2 3 4 held host 6 7 8 9\n"


def test_running_sandbox_merges_at_each_exec_and_refuses_a_conflict(box):
    on_host(box, "seq 5 >file")
    name = box.detach()
    in_sandbox(box, name, "sed -i s/1/held/ file")
    on_host(box, "sed -i s/5/host/ file")
    assert in_sandbox(box, name, "xargs <file") == "held 2 3 4 host\n"
    on_host(box, "sed -i s/1/mine/ file")
    done = box.cli("exec", name, "true")
    assert done.returncode == 125 and "conflict in file" in done.stderr
    assert box.cli("exec", "--on-conflict", "held", name, "head", "-1", "file").stdout == "held\n"
    succeeds(box, "discard", name, "--", "file")
    assert in_sandbox(box, name, "head -1 file") == "mine\n"


@pytest.mark.parametrize("many", [0, 200])
def test_name_that_both_sides_have_made_is_a_conflict(box, many):
    on_host(box, "mkdir folder")
    box.sh(f"mkdir folder/new; echo held >folder/new/file; for n in $(seq {many}); do : >folder/$n; done")
    on_host(box, "mkdir folder/new; echo host >folder/new/file")
    assert "conflict in folder/new/file" in box.run("true").stderr


def test_file_that_was_only_touched_or_moved_follows_the_host(box):
    on_host(box, "mkdir folder; echo old | tee touched rewritten >folder/file")
    box.sh("touch touched; echo old >rewritten; mv folder moved")
    on_host(box, "echo new | tee touched rewritten >folder/file")
    assert box.sh("cat touched rewritten moved/file; echo more >>moved/file") == "new\n" * 3
    apply(box)
    assert on_host(box, "cat touched rewritten moved/file; ls") == "new\nnew\nnew\nmore\nmoved\nrewritten\ntouched\n"


def test_hosts_ignored_folder_takes_the_place_of_the_held_one_undoably(box):
    on_host(box, "echo modules >.gitignore")
    box.sh("mkdir modules; echo held | tee modules/lock modules/only >source")
    on_host(box, "mkdir modules; echo host >modules/lock")
    done = box.run("sh", "-c", "cat modules/* source")
    assert done.stdout == "host\nheld\n" and "the host has changed modules" in done.stderr
    succeeds(box, "discard", "--undo")
    assert box.sh("cat modules/*", ["--on-conflict", "held"]) == "held\nheld\n"


def test_ignored_files_land_only_when_asked_for(box):
    on_host(box, "printf 'build\\n*.o\\n' >.gitignore")
    box.sh("mkdir -p build src/only; echo x | tee build/a src/b.o src/only/c.o >src/b.c")
    assert "3 changes that git ignores stay held" in apply(box)
    assert on_host(box, "find * | sort | xargs") == "src src/b.c\n"
    apply(box, "--", "build")
    apply(box, "--all")
    assert on_host(box, "find * -type f | sort | xargs") == "build/a src/b.c src/b.o src/only/c.o\n"


@pytest.mark.parametrize("move", ["mv draft final", "mv draft final; echo more >>final", "cp draft final; rm draft"])
def test_both_halves_of_a_move_land_together(box, move):
    on_host(box, "echo text >draft")
    box.sh(move)
    on_host(box, "echo other >final")
    assert "draft, which lands only with final" in apply(box, status=1)
    on_host(box, "grep -q text draft; rm final")
    apply(box, "--", "draft")
    assert os.listdir(box.work) == ["final"]


def test_database_that_the_host_has_open_does_not_land(box):
    on_host(box, "sqlite3 app.db 'pragma journal_mode=wal; create table t(a)'")
    box.sh("sqlite3 app.db 'insert into t values(1)'")
    user = subprocess.Popen(["sqlite3", "app.db"], **box._options({"stdin": subprocess.PIPE, "bufsize": 1}))
    box.started.append(user)
    user.stdin.write("select count(*) from t;\n")
    assert user.stdout.readline() == "0\n" and "has it open" in apply(box, status=1)
    user.communicate(timeout=30)
    apply(box)
    assert on_host(box, "sqlite3 app.db 'select count(*) from t'") == "1\n"


def test_access_list_survives_apply_and_its_undoing(box):
    on_host(box, "echo old >file; chmod 600 file; setfacl -m u:12345:rw file")
    before = on_host(box, "getfacl file")
    box.sh("sed -i s/old/new/ file")
    apply(box)
    assert on_host(box, "getfacl file; cat file") == before + "new\n"
    apply(box, "--undo")
    assert on_host(box, "getfacl file; cat file") == before + "old\n"
