"""`apply -p`."""

import random

import pytest
from test_review import held, on_host


def choose(box, answers, *arguments):
    done = box.cli("apply", "-p", *arguments, input="".join(f"{answer}\n" for answer in answers))
    assert done.returncode == 0, done.stderr
    return done.stdout


def marked(box, name="file"):
    return [line for line in (box.work / name).read_text().split() if not line.isdigit()]


@pytest.fixture
def edited(box):
    """Three hunks, of which the first has two parts, and then a new file."""
    on_host(box, "seq 40 >file")
    box.sh("sed -i '2s/$/x/; 5s/$/x/; 20s/$/x/; 39s/$/x/' file; echo new >later")
    return box


@pytest.mark.parametrize("answers, landed, left", [
    ("ynyn", ["2x", "5x", "39x"], {"file", "later"}),
    ("snyyny", ["5x", "20x"], {"file"}),
    ("nay", ["20x", "39x"], {"file"}),
    ("ydy", ["2x", "5x"], {"file"}),
    ("an", ["2x", "5x", "20x", "39x"], {"later"}),
    ("nyqy", ["20x"], {"file", "later"}),
    ("y", ["2x", "5x"], {"file", "later"}),
    ("", [], {"file", "later"}),
])
def test_chosen_hunks_land_and_the_rest_stay_held(edited, answers, landed, left):
    choose(edited, answers)
    assert (marked(edited), set(held(edited))) == (landed, left)
    assert edited.sh("grep x file").split() == ["2x", "5x", "20x", "39x"]
    assert edited.cli("apply").returncode == 0 and marked(edited) == ["2x", "5x", "20x", "39x"]


def test_any_other_answer_gets_help_and_the_same_question(edited):
    shown = choose(edited, ["?", "", " No\r", "s", "Yes", "q"])
    assert shown.count("q - leave this and all the rest held") == 2 and marked(edited) == ["20x"]


def test_hunks_are_of_the_text_merged_with_the_hosts_edits(edited):
    on_host(edited, "sed -i '30s/$/host/' file")
    assert "host" not in choose(edited, "nyq") and marked(edited) == ["20x", "30host"]
    assert edited.cli("apply", "--undo").returncode == 0 and marked(edited) == ["30host"]


@pytest.mark.parametrize("answers, mode, text", [("yn", "755", "old"), ("ny", "644", "new")])
def test_mode_is_a_question_of_its_own(box, answers, mode, text):
    on_host(box, "echo old >file")
    box.sh("echo new >file; chmod 755 file")
    choose(box, answers)
    assert on_host(box, "stat -c %a file; cat file").split() == [mode, text]
    assert box.cli("apply").returncode == 0 and on_host(box, "stat -c %a file; cat file").split() == ["755", "new"]


def test_rename_git_directory_and_hook_are_one_question_each(repository):
    repository.sh("echo HOOK >.git/hooks/post-merge; git mv b c; mkdir new; touch new/file; rm -r src")
    shown = choose(repository, "ynynn")
    assert shown.count("Apply ") == 5 and "+HOOK" in shown
    assert set(held(repository)) == {".git/index", "new/file", "src/a"}
    assert on_host(repository, "ls; cat .git/hooks/post-merge").split() == ["c", "src", "HOOK"]


def test_refused_folder_is_not_brought_by_what_it_holds(box):
    on_host(box, "echo old >name")
    box.sh("rm name; mkdir name; touch name/file")
    choose(box, "ny")
    assert (box.work / "name").read_text() == "old\n"


@pytest.mark.parametrize("seed", range(4))
def test_any_choice_leaves_exactly_the_rest(box, seed):
    chance = random.Random(seed)
    old, new = ("\n".join(chance.choices("abcdefgh", k=60)) + chance.choice(["", "\n"]) for _ in range(2))
    (box.work / "file").write_text(old)
    box.run("tee", "file", input=new)
    choose(box, chance.choices("syn", k=200))
    assert box.sh("cat file") == new
    choose(box, "a")
    assert ((box.work / "file").read_text(), held(box)) == (new, {})
