"""Cases that the model of test_history_model.py found, each as plain commands."""

import subprocess

import pytest

from test_history import host_tree, in_sandbox, succeeds
from test_review import held, on_host


@pytest.mark.parametrize("command", ["apply", "discard"])
def test_link_count_follows_a_name_that_goes_and_comes_back(box, command):
    box.sh("echo 1 >a; ln a b; ln a c")
    succeeds(box, command, "--", "a")
    assert box.sh("stat -c %h b c") == "2\n2\n"
    succeeds(box, command, "--undo")
    assert box.sh("stat -c %h a b c") == "3\n3\n3\n"


def test_apply_undo_makes_the_folders_that_the_user_has_deleted(box):
    on_host(box, "mkdir -p d/e; echo old >d/e/a")
    box.sh("echo new >d/e/a")
    succeeds(box, "apply")
    on_host(box, "rm -r d")
    succeeds(box, "apply", "--undo")
    assert on_host(box, "cat d/e/a") == "old\n"


@pytest.mark.parametrize("guest, user, aside", [
    ("rm d/a; mkdir -p d/a/e", "echo mine >d/a/e/f", "d/a.yours-1/e/f"),
    ("echo new >d/a", "rm -r d; echo mine >d", "d.yours-1"),
    ("mv d/a d/b", "echo mine >d/a", "d/a.yours-1"),
])
def test_apply_undo_does_nothing_or_moves_aside_what_is_in_the_way(box, guest, user, aside):
    on_host(box, "mkdir d; echo old >d/a; echo old >z")
    box.sh(f"{guest}; rm z")
    succeeds(box, "apply")
    on_host(box, user)
    before = host_tree(box)
    assert box.cli("apply", "--undo").returncode == 1
    assert host_tree(box) == before
    succeeds(box, "apply", "--undo", "--force")
    assert on_host(box, f"cat d/a z {aside}") == "old\nold\nmine\n"


def test_apply_undo_can_pass_over_a_moved_file_that_the_user_has_deleted(box):
    on_host(box, "echo old >a; echo old >z")
    box.sh("mv a b; rm z")
    succeeds(box, "apply")
    on_host(box, "rm b")
    assert "--force" in box.cli("apply", "--undo").stderr
    succeeds(box, "apply", "--undo", "--force")
    assert on_host(box, "ls") == "z\n"


def test_edit_to_the_hosts_side_of_a_conflict_resolves_it(box):
    on_host(box, "mkdir d; echo old >d/a")
    box.sh("echo held >d/a")
    on_host(box, "echo host >d/a")
    done = box.run("sh", "-c", "echo more >>d/a", flags=["--on-conflict", "host"])
    assert "another run" not in done.stderr
    assert box.sh("cat d/a") == "host\nmore\n"


@pytest.mark.parametrize("change", ["echo same >a", "rm a"])
def test_guest_goes_on_from_a_change_that_the_host_has_made_too(box, change):
    on_host(box, "echo old >a")
    box.sh(change)
    on_host(box, change)
    box.sh("echo next >a")
    succeeds(box, "apply")
    assert on_host(box, "cat a") == "next\n"


@pytest.mark.parametrize("guest, user, count", [
    ("mkdir d/new", "mkdir d/new", 4), ("rmdir d/old", "rmdir d/old", 2), ("touch d/old/a", "rmdir d/old", 3)])
def test_link_count_of_a_folder_follows_the_host(box, guest, user, count):
    on_host(box, "mkdir -p d/old")
    box.sh(guest)
    on_host(box, user)
    assert box.sh("stat -c %h d") == f"{count}\n"


def test_running_sandbox_lets_an_ignored_file_be_brought_back(repository):
    on_host(repository, "echo out >.gitignore")
    name = repository.detach("sleep", "infinity")
    in_sandbox(repository, name, "echo held >out")
    on_host(repository, "echo host >out")
    assert in_sandbox(repository, name, "cat out") == "host\n"
    succeeds(repository, "discard", "--undo")
    assert succeeds(repository, "exec", "--on-conflict", "held", name, "--", "cat", "out") == "held\n"


@pytest.mark.parametrize("first, second", [("mv a b", "rm b"), ("chmod 600 a", "rm a")])
def test_deletion_after_a_move_conflicts_only_by_content(box, first, second):
    on_host(box, "echo old >a")
    box.sh(first)
    box.sh(second)
    on_host(box, "touch a")
    succeeds(box, "apply")
    assert on_host(box, "ls") == ""


def test_running_sandbox_tells_a_held_file_from_the_hosts_that_it_began_as(box):
    on_host(box, "echo old >a")
    name = box.detach("sleep", "infinity")
    in_sandbox(box, name, "ln a b; echo new >b")
    succeeds(box, "discard", "--", "a")
    in_sandbox(box, name, "[[ ! a -ef b ]]")


def test_two_versions_of_a_file_have_two_inode_numbers(box):
    box.sh("echo 1 >a")
    box.sh("mv a b")
    succeeds(box, "undo")
    box.sh("mv a c; echo 2 >c")
    succeeds(box, "undo", "--undo")
    box.sh("[[ -e b && -e c && ! b -ef c ]]")


def test_held_side_of_a_conflict_has_no_file_without_content(box):
    on_host(box, "echo 1 >a; echo 2 >b")
    box.sh("chmod 600 a; mv b c")
    on_host(box, "rm a b")
    assert box.sh("ls", flags=["--on-conflict", "held"]) == ""


def test_deletion_does_not_keep_a_folder_that_the_host_has_deleted(box):
    on_host(box, "mkdir d; echo 1 >d/a")
    box.sh("rm d/a")
    on_host(box, "rm -r d")
    assert box.sh("ls") == ""


def test_discarded_folder_does_not_come_back_with_its_step(box):
    box.sh("mkdir d; echo 1 >a")
    for command in ["discard", "--", "d"], ["undo"], ["undo", "--undo"]:
        succeeds(box, *command)
    assert box.sh("ls") == "a\n"


def test_apply_undo_holds_a_folders_mode_beneath_a_later_step(box):
    on_host(box, "mkdir d")
    box.sh("chmod 700 d")
    succeeds(box, "apply")
    box.sh("echo 1 >d/a")
    succeeds(box, "apply", "--undo")
    assert box.sh("stat -c %a d; cat d/a") == "700\n1\n"


def test_half_of_a_move_is_no_conflict_after_apply_undo(box):
    on_host(box, "echo 1 >a")
    box.sh("mv a b")
    for command in ["discard", "--", "b"], ["apply"], ["apply", "--undo"]:
        succeeds(box, *command)
    assert box.sh("ls") == ""


def test_path_in_a_new_folder_brings_the_file_that_the_folder_replaces(box):
    on_host(box, "echo old >d")
    box.sh("rm d; mkdir d; echo 1 >d/a; echo 2 >d/b")
    assert "-old" in succeeds(box, "diff", "--", "d/a")
    succeeds(box, "apply", "--", "d/a")
    assert on_host(box, "ls d") == "a\n" and list(held(box)) == ["d/b"]


def test_file_that_replaces_a_folder_brings_the_ignored_files_in_it(repository):
    on_host(repository, "echo '*.o' >.gitignore; echo object >src/a.o")
    repository.sh("rm -r src; echo 1 >src")
    assert "-object" in succeeds(repository, "diff")
    succeeds(repository, "apply")
    assert on_host(repository, "cat src") == "1\n"


def test_apply_of_a_move_finishes_when_the_new_name_has_landed(box):
    on_host(box, "echo 1 >a")
    box.sh("mv a b; echo 2 >>b")
    on_host(box, "printf '1\\n2\\n' >b")
    succeeds(box, "apply", "--", "b")
    assert on_host(box, "ls") == "b\n"


def test_moved_file_is_a_conflict_when_its_source_goes_after_a_discard(box):
    on_host(box, "echo 1 >a")
    box.sh("mv a b")
    succeeds(box, "discard", "--", "a")
    on_host(box, "rm a")
    assert "conflict in b" in box.run("true").stderr


def test_file_in_place_of_a_folder_conflicts_with_the_hosts_new_files_in_it(box):
    on_host(box, "mkdir -p d/e")
    box.sh("rm -r d; echo 1 >d")
    on_host(box, "echo mine >d/e/a")
    assert "did not see" in held(box)["d"]["conflict"]


def test_apply_undo_holds_a_new_time_again(box):
    on_host(box, "echo 1 >a")
    box.sh("touch -d @1000 a")
    succeeds(box, "apply")
    succeeds(box, "apply", "--undo")
    assert box.sh("stat -c %Y a") == "1000\n"
    succeeds(box, "apply")
    assert on_host(box, "stat -c %Y a") == "1000\n"


def test_guest_may_delete_a_file_whose_edits_it_has_seen_since_a_chmod(box):
    on_host(box, "echo 1 >a")
    box.sh("chmod 600 a")
    on_host(box, "echo 2 >a")
    box.sh("rm a")
    succeeds(box, "apply")
    assert on_host(box, "ls") == ""


def test_file_moved_over_one_that_the_host_edits_lands_as_diff_shows(box):
    on_host(box, "seq 9 >a; (seq 8; echo nine) >b")
    box.sh("mv b a")
    on_host(box, "echo last >>a")
    assert held(box)["a"]["conflict"] is None and box.sh("tail -n+9 a") == "nine\nlast\n"
    succeeds(box, "apply")
    assert on_host(box, "ls; tail -n+9 a") == "a\nnine\nlast\n"


def test_earlier_version_can_be_reached_by_taking_back_each_command_in_turn(box):
    box.sh("echo 1 >a; echo 1 >b")
    box.sh("echo 2 >a; echo 2 >b")
    for command in ["apply", "--", "a"], ["undo"], ["undo", "--undo"], ["apply", "--undo"], ["undo"]:
        succeeds(box, *command)
    assert box.sh("cat a b") == "1\n1\n"


@pytest.mark.parametrize("edit", ["sed -i s/5/five/ a", "echo 6 >>a"])
def test_merge_that_has_landed_already_is_not_made_again(box, edit):
    on_host(box, "seq 5 >a")
    box.sh(edit)
    on_host(box, "sed -i s/5/five/ a; echo 6 >>a")
    assert held(box) == {}


def test_overlapping_runs_merge_edits_to_a_file_whose_mode_is_held(box):
    on_host(box, "seq 5 >a")
    box.sh("chmod 600 a")
    slow = box.start("run", "--", "sh", "-c", "sed -i s/1/one/ a; echo ready; read _ || :", stdin=subprocess.PIPE)
    slow.stdout.readline()
    box.sh("sed -i s/5/five/ a")
    slow.communicate()
    assert box.sh("cat a").split() == ["one", "2", "3", "4", "five"]


def test_forced_apply_undo_puts_files_back_after_a_later_commit(repository):
    on_host(repository, "echo uncommitted >b")
    repository.sh("echo new >b; git commit -qam guest")
    succeeds(repository, "apply")
    on_host(repository, "git commit -q --allow-empty -m host")
    assert "--force" in repository.cli("apply", "--undo").stderr
    succeeds(repository, "apply", "--undo", "--force")
    assert on_host(repository, "cat b; git log -1 --format=%s") == "uncommitted\nhost\n"


def test_write_through_a_second_name_outlasts_another_runs_touch(box):
    box.sh("echo 1 >a; ln a b")
    slow = box.start("run", "--", "sh", "-c", "cat a >/dev/null; echo 2 >>b; rm a; echo ready; read _ || :",
                     stdin=subprocess.PIPE)
    slow.stdout.readline()
    box.sh("touch -d @1000 a")
    slow.communicate()
    assert box.sh("cat b") == "1\n2\n"


def test_both_halves_of_an_undone_move_are_two_files(box):
    box.sh("echo 1 >a")
    box.sh("mv a b")
    for command in ["discard", "--", "b"], ["undo"], ["discard", "--undo"]:
        succeeds(box, *command)
    box.sh("[[ -e a && -e b && ! a -ef b ]]")


def test_repeating_a_killed_apply_of_a_folder_lands_no_ignored_file(box):
    on_host(box, "mkdir d; echo '*.o' >.gitignore")
    box.sh("echo 1 >d/a; echo 2 >d/a.o")
    on_host(box, "echo 1 >d/a")
    succeeds(box, "apply", "--", "d")
    assert on_host(box, "ls d") == "a\n"


def test_discard_undo_of_one_name_leaves_the_other_as_it_is_now(box):
    box.sh("echo 1 >a; ln a b")
    succeeds(box, "discard", "--", "a")
    box.sh("echo 2 >b")
    succeeds(box, "apply")
    succeeds(box, "discard", "--undo")
    assert box.sh("cat a b") == "1\n2\n"


def test_apply_undo_joins_a_file_to_its_other_name_that_was_edited_since(box):
    on_host(box, "echo old >a; ln a b")
    box.sh("echo new >a")
    succeeds(box, "apply")
    on_host(box, "echo more >>b")
    succeeds(box, "apply", "--undo")
    assert on_host(box, "[ a -ef b ] && cat a") == "old\nmore\n"


def test_step_comes_back_whole_once_its_discarded_part_is_held_again(box):
    box.sh("echo 1 >a; echo 2 >b")
    for command in "discard -- a", "undo", "undo --undo", "discard --undo", "undo", "undo --undo":
        succeeds(box, *command.split())
    assert box.sh("cat a b") == "1\n2\n"


@pytest.mark.parametrize("text", ["old", "other"])
def test_file_that_is_written_back_to_the_hosts_text_keeps_its_new_time(box, text):
    on_host(box, "echo old >a")
    box.sh("echo new >a")
    on_host(box, f"echo {text} >a; touch -d @1000 a")
    box.sh(f"echo {text} >a; touch -d @2000 a", flags=["--on-conflict", "held"])
    assert box.sh("stat -c %Y a") == "2000\n"


def test_deleting_the_hosts_side_of_a_conflict_drops_the_held_folder(box):
    box.sh("mkdir d; echo 1 >d/a")
    on_host(box, "echo host >d")
    box.sh("rm d", flags=["--on-conflict", "host"])
    assert box.sh("ls") == ""


def test_two_files_that_were_moved_from_one_both_land(box):
    on_host(box, "echo 1 >a")
    box.sh("mv a b")
    succeeds(box, "discard", "--", "a")
    box.sh("mv a c")
    succeeds(box, "apply")
    assert on_host(box, "ls; cat b c") == "b\nc\n1\n1\n"


def test_apply_undo_holds_a_deletion_beneath_a_file_that_came_and_went(box):
    on_host(box, "echo old >a")
    box.sh("rm a; echo 1 >b")
    succeeds(box, "apply")
    box.sh("echo new >a; echo 2 >b")
    box.sh("rm a")
    succeeds(box, "apply", "--undo")
    assert box.sh("ls") == "b\n" and on_host(box, "cat a") == "old\n"


def test_guest_may_take_back_the_hosts_change_of_mode(box):
    on_host(box, "echo old >a; chmod 644 a")
    box.sh("echo new >a")
    on_host(box, "chmod 600 a")
    box.sh("chmod 644 a")
    assert box.sh("stat -c %a a") == "644\n"
