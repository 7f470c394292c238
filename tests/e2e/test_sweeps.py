"""The sentry lists and opens ahead of a sweep. What a guest sees stays the same."""

import subprocess

import pytest

FOLDERS = 200
# The guest's shell counts the requests to the file gofer that a command causes.
COUNT = """count() { read -r _ n _ < <(grep ^intr /proc/stat); echo $n; }
    requests() { local before=$(count); "$@" >/dev/null; echo $(($(count) - before)); }
"""


def plant(top):
    for number in range(FOLDERS):
        folder = top / f"group{number % 8}" / f"folder{number}"
        folder.mkdir(parents=True)
        for name in "abcde":
            (folder / name).write_text(f"{number}{name}\n")


def test_a_sweep_takes_fewer_requests_than_it_has_folders(box):
    plant(box.work / "tree")
    # A guest that is kept off the processor loses its pace, so the best of a few runs counts.
    counts = (int(box.sh(COUNT + "find /dev/null >&2; requests find tree", flags=["--rm", "-q"])) for _ in range(5))
    assert any(count < FOLDERS / 2 for count in counts)


def test_a_look_into_one_folder_reads_no_other(box):
    plant(box.work / "tree")
    others = [folder for folder in (box.work / "tree").glob("*/*") if folder.name != "folder0"]
    # The gofer's search for links to secrets comes with the first look-up, and is over by the first line.
    guest = box.start("run", "--rm", "-q", "--", "sh", "-c",
                      "cat tree/group0/folder0/a; read _; cat tree/group0/folder0/*", stdin=subprocess.PIPE)
    assert guest.stdout.readline() == "0a\n"
    subprocess.run(["touch", "-a", "-d", "2001-01-01", *others], check=True)
    assert guest.communicate("\n", timeout=60)[0].split() == ["0" + name for name in "abcde"]
    assert [folder.name for folder in others if folder.stat().st_atime > 1.1e9] == []


@pytest.mark.parametrize("mode", ["hold", "write"])
def test_a_sweep_shows_what_single_requests_would(box, mode):
    plant(box.work / "tree")
    wanted = {f"{path.relative_to(box.work)}:{path.read_text().strip()}" for path in box.work.glob("tree/*/*/?")}
    for folder in box.work.glob("tree/*/*"):
        (folder / "hidden.txt").write_text("planted\n")
        (folder / "notes").write_text("-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----\n")
        (folder / ".env").write_text("API_TOKEN=planted9f8e7d6c5b4a39281706f5e4\n")
    lines = box.sh("grep -rs . tree || true", flags=["--rm", "-q", "--hide=hidden.txt", f"--workspace-mode={mode}"])
    assert "planted" not in lines
    assert {line for line in lines.splitlines() if "/.env:" not in line} == wanted


def test_a_sweep_of_a_volume_sees_its_own_changes_further_on(box):
    plant(box.work / "tree")
    script = """if True:
        import os
        folders = [entry.path for group in os.scandir("tree") for entry in os.scandir(group)]
        for folder, later in zip(folders, folders[5:]):
            os.listdir(folder)
            if folder.endswith("7"):
                os.unlink(later + "/a")
                with open(later + "/b", "w") as file:
                    file.write("longer than it was")
                assert sorted(os.listdir(later)) == list("bcde") and os.stat(later + "/b").st_size == 18
    """
    done = box.run("/usr/bin/python3", "-c", script, flags=["--rm", "-q", "--workspace-mode=write"])
    assert (done.returncode, done.stderr) == (0, "")
