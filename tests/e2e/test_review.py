"""ls, diff, apply and discard."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


def on_host(box, script):
    done = box.host("bash", "-euc", script)
    assert done.returncode == 0, done.stderr
    return done.stdout


def held(box, *name, **options):
    listed = json.loads(box.cli("diff", "--json", *name, **options).stdout)
    return {change["path"]: change for change in listed["changes"]}


def apply(box, *arguments, status=0, **options):
    done = box.cli("apply", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_run_ends_with_a_summary_and_discard_drops_everything(box):
    on_host(box, "echo old >changed; echo old >gone")
    summary = box.run("sh", "-c", "echo new | tee changed >added; rm gone").stderr
    assert "3 changes held (1 added, 1 modified, 1 deleted)" in summary and "agentsentry diff" in summary
    [sandbox] = json.loads(box.cli("ls", "--json").stdout)
    assert (sandbox["changes"], sandbox["running"], sandbox["workspace"]) == (3, False, str(box.work))
    assert sandbox["name"] in box.cli("ls").stdout
    assert box.cli("diff", "--stat").stdout.endswith("3 files changed, 2 insertions(+), 2 deletions(-)\n")
    assert box.cli("discard").returncode == 0
    assert (box.cli("ls").stdout, box.cli("diff").stdout, on_host(box, "cat *")) == ("", "", "old\nold\n")


def test_some_paths_land_and_the_rest_stay_held(box):
    box.sh("mkdir -p new/deep; echo 1 >new/deep/one; echo 2 >new/two; echo 3 >three")
    assert "no change is held at typo" in apply(box, "--", "three", "typo", status=125)
    assert not any(box.work.iterdir())
    apply(box, "--", "new/deep")
    assert set(held(box)) == {"new/two", "three"}
    apply(box, "--", "two", cwd=box.work / "new", status=125)
    assert box.sh("cat new/deep/one new/two three") == "1\n2\n3\n"
    apply(box)
    assert (on_host(box, "cat new/deep/one new/two three"), box.cli("ls").stdout) == ("1\n2\n3\n", "")


@pytest.mark.parametrize("guest, host, forced", [
    ("echo guest >file", "echo host >file", "guest\n"),
    ("rm file", "echo host >file", None),
    ("echo guest >file", "rm file", "guest\n"),
    ("echo guest >file", "cp -p file ../was; echo new >file; touch -r ../was file", "guest\n"),
])
def test_file_that_the_host_changed_lands_only_by_force(box, guest, host, forced):
    on_host(box, "echo old >file")
    box.sh(f"{guest}; echo fine >other")
    on_host(box, host)
    before = on_host(box, "cat file || true")
    assert "not applied: file" in apply(box, status=1)
    assert on_host(box, "cat other file || true") == "fine\n" + before
    assert held(box)["file"]["conflict"]
    apply(box, "--force")
    assert on_host(box, "cat file || true") == (forced or "")


def test_link_that_the_host_put_in_place_of_a_folder_is_not_followed(box):
    on_host(box, "mkdir folder ../outside; echo old | tee folder/gone >../outside/gone")
    box.sh("echo new >folder/file; rm folder/gone")
    on_host(box, "rm -r folder; ln -s ../outside folder")
    apply(box, "--force", status=1)
    assert os.listdir(box.top / "outside") == ["gone"]


def test_link_that_the_guest_replaced_is_not_followed(box):
    on_host(box, "mkdir ../outside; echo old >../outside/file; ln -s ../outside link; ln ../outside/file shared")
    box.sh("rm link; mkdir link; echo new | tee link/file >shared")
    apply(box)
    assert on_host(box, "cat link/file shared ../outside/file") == "new\nnew\nold\n"


def test_hidden_file_outlives_its_folder(box):
    on_host(box, "mkdir app; echo secret >app/.env; echo code >app/main")
    box.sh("rm -r app", flags=["--hide", "**/.env"])
    assert "secret" not in box.cli("diff").stdout
    assert "kept the folder app" in apply(box, "--force")
    assert os.listdir(box.work / "app") == [".env"]


@pytest.mark.parametrize("script", ["echo guest >.env", "echo guest >new; mv new .env", "mkdir .env; touch .env/file"])
def test_hidden_file_is_not_replaced_even_by_force(box, script):
    on_host(box, "echo secret >.env")
    box.sh(script, flags=["--hide", ".env"])
    box.sh("echo fine >other")
    assert "hidden from the sandbox" in apply(box, "--force", status=1)
    assert on_host(box, "cat .env other; mv .env ../away") == "secret\nfine\n"
    apply(box)
    assert (box.work / ".env").exists()


def test_modes_links_and_holes_land_but_set_id_bits_do_not(box):
    on_host(box, "mkdir sealed; echo old >sealed/file; chmod 555 sealed")
    box.sh("""chmod u+w sealed; echo new >sealed/more; chmod u-w sealed; mkdir -m 700 closed; mkfifo closed/pipe
        echo x >tool; chmod 6755 tool; ln tool twin; truncate -s 1G sparse; touch -d @1000 tool; chmod 500 closed""")
    apply(box)
    assert on_host(box, "stat -c %A sealed closed closed/pipe; stat -c '%a %h %Y' twin; cat sealed/more").split() == [
        "dr-xr-xr-x", "dr-x------", "prw-r--r--", "755", "2", "1000", "new"]
    assert (box.work / "sparse").stat().st_blocks < 100


def test_running_sandbox_can_be_shown_and_applied_but_not_discarded(box):
    process = box.start("run", "--name", "busy", "--", "sh", "-c", "echo x >file; echo up; cat", stdin=subprocess.PIPE)
    process.stdout.readline()
    assert "running" in box.cli("ls").stdout and set(held(box, "busy")) == {"file"}
    assert "applied 1 change" in apply(box, "busy") and (box.work / "file").read_text() == "x\n"
    assert box.cli("discard", "busy").returncode == 125


def test_full_disk_loses_nothing(root_box):
    box = root_box
    if box.host("unshare", "-m", "true").returncode:
        pytest.skip("needs a mount namespace")
    script = """mount -t tmpfs -o size=1m none "$PWD"; cd "$PWD"; echo old >big
        "$0" run --quiet -- sh -c 'echo 1 >a; head -c 3000000 /dev/zero >big; echo 2 >c'
        "$0" apply && exit 1; cat big; mount -o remount,size=9m "$PWD"; "$0" apply; ls -A; cat a c; wc -c <big"""
    done = box.host("unshare", "-m", "bash", "-ec", script, box.program)
    assert done.stdout.split() == ["old", "a", "big", "c", "1", "2", "3000000"] and "make room" in done.stderr


@pytest.mark.parametrize("arguments, message", [
    (["diff", "--stats"], "did you mean --stat?"),
    (["diff", "--stat", "--json"], "not both"),
    (["apply", "nosuch"], "no sandbox is named nosuch"),
    (["apply", "name", "path"], "paths go after `--`"),
    (["apply", "--"], "no path follows"),
    (["discard", "--"], "no path follows"),
    (["discard", "../x"], "no sandbox is named"),
])
def test_bad_usage_gets_one_line(box, arguments, message):
    done = box.cli(*arguments)
    assert done.returncode == 125 and message in done.stderr and done.stderr.count("\n") == 1


def test_changes_held_by_the_first_release_still_open(box):
    sandbox = box.state / "agentsentry/sandboxes/old"
    shutil.copytree(FIXTURES / "held-1", sandbox / "workspace")
    (sandbox / "record").write_text("\0".join(["agentsentry sandbox", "1", "", str(box.work), "", "", ""]))
    on_host(box, "echo old | tee changed >gone")
    kinds = {path: change["kind"] for path, change in held(box).items()}
    assert kinds == {"changed": "modified", "gone": "deleted", "folder/file": "added", "link": "added"}
    apply(box, "--force")
    assert on_host(box, "ls; cat changed link") == "changed\nfolder\nlink\nnew\nadded\n"
