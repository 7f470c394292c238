"""Host trees as a guest sees them: overlays, volumes, hiding, the host's edits, and the disk limits."""

import ctypes
import fcntl
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

RANDOM_FILES = (Path(__file__).parent / "guests/random_files.py").read_text()
HOLD, DROP, WRITE = ["--quiet"], ["--quiet", "--rm"], ["--quiet", "--workspace-mode", "write"]
every_mode = pytest.mark.parametrize("mode", [HOLD, DROP, WRITE], ids=["hold", "rm", "write"])


def python(box, program, *arguments, flags=()):
    done = box.run("/usr/bin/python3", "-c", program, *arguments, flags=flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def plant(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


class Shell:
    """A shell in a sandbox that lasts while the test edits the host."""

    def __init__(self, box, flags):
        self.process = box.start("run", *flags, "--", "bash", stdin=subprocess.PIPE)

    def ask(self, command):
        """Runs a command, and gives its first line of output."""
        print(f'echo "$({command} 2>&1)" | head -n 1', file=self.process.stdin, flush=True)
        return self.process.stdout.readline().rstrip("\n")

    def tell(self, command):
        print(f"{command}; echo done", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def close(self):
        self.process.communicate(timeout=60)


def compare_with_linux(box, seed, runs):
    """Makes the same random operations in sandboxes with these flags, one after another, and on a plain copy."""
    def on_host(folder, *arguments):
        done = box.host("/usr/bin/python3", "-c", RANDOM_FILES, *arguments, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    plain = box.top / "plain"
    plain.mkdir()
    for folder in plain, box.work:
        on_host(folder, f"start {seed}", 600)
    before = on_host(box.work, "", 0)
    for number, flags in enumerate(runs):
        copy = box.top / "dropped" if flags is DROP else plain
        if flags is DROP:
            shutil.rmtree(copy, ignore_errors=True)
            box.host("cp", "-a", plain, copy, check=True)
        arguments = f"{seed} {number}", 250
        assert python(box, RANDOM_FILES, *arguments, flags=flags).splitlines() == on_host(copy, *arguments).splitlines()
    assert on_host(box.work, "", 0) == (on_host(plain, "", 0) if WRITE in runs else before)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("runs", [[DROP, HOLD, HOLD, DROP, HOLD], [WRITE, WRITE]], ids=["overlay", "volume"])
def test_random_operations_match_linux(box, seed, runs):
    compare_with_linux(box, seed, runs)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 20))
@pytest.mark.parametrize("runs", [[DROP, HOLD, HOLD, DROP, HOLD], [WRITE, WRITE]], ids=["overlay", "volume"])
def test_many_more_random_operations_match_linux(box, seed, runs):
    compare_with_linux(box, seed, runs)


@every_mode
def test_host_files_keep_their_inode_owner_and_times(box, mode):
    plant(box.work, {"folder/file": "text"})
    command = "stat -c '%i %u %g %h %s %y %z' . folder folder/file"
    assert box.sh(command, flags=mode) == box.host("sh", "-c", command).stdout


@every_mode
def test_an_open_file_keeps_its_owner(box, mode):
    script = "exec 3>new 4</etc/group; echo text >&3; sleep 0.1; stat -L -c %u /dev/fd/3 /dev/fd/4 new"
    assert box.sh(script, flags=[*mode, "-u", "1234"]) == "1234\n0\n1234\n"


@every_mode
def test_a_descriptor_opened_before_a_write_sees_it(box, mode):
    plant(box.work, {"file": "old\n"})
    assert box.sh("exec 3<file; echo new >>file; cat <&3", flags=mode) == "old\nnew\n"


@every_mode
def test_a_large_directory_is_listed_and_read_whole(box, mode):
    plant(box.work, {f"many/{'x' * 100}{number}": f"{number}\n" for number in range(1500)})
    lines = box.sh("find many -type f -print0 | xargs -0 cat", flags=mode).split()
    assert sorted(map(int, lines)) == list(range(1500))


@every_mode
def test_more_directories_than_the_gofer_has_slots_stay_usable(box, mode):
    plant(box.work, {f"{number}/sub/file": "" for number in range(450)})
    script = """for round in 1 2; do for folder in */sub; do echo $round >>$folder/file; done; done
                cat */sub/file | wc -l
                rmdir --ignore-fail-on-non-empty */sub
                rm -r */sub
                /usr/bin/python3 -c 'import os; os.open(".", os.O_TMPFILE | os.O_RDWR)'"""
    assert box.sh(script, flags=mode) == "900\n"


def test_opening_a_file_for_writing_changes_nothing(box):
    plant(box.work, {"file": "text"})
    box.sh("exec 3<>file; cat <&3")
    assert box.cli("diff").stdout == ""


def test_changes_to_system_trees_vanish(root_box):
    script = "mv /usr/share /usr/moved; test -d /usr/moved/doc; echo x >>/etc/passwd; rm /usr/bin/tac; ! type tac"
    root_box.sh(script + " 2>/dev/null", flags=DROP)
    root_box.sh("test -d /usr/share/doc -a -x /usr/bin/tac; cmp /etc/group -", input=Path("/etc/group").read_text())


def test_a_large_vanishing_file_is_not_kept_in_memory(box):
    script = "head -c 200M /dev/zero | tr '\\0' x >large; tail -c 3 large; stat -c %s large"
    assert box.sh(script, flags=[*DROP, "--memory", "64m"]) == f"xxx{200 << 20}\n"


def test_held_changes_keep_special_files_and_modes_off_the_host(box):
    box.sh("mkfifo fifo; echo x >program; chmod 4755 program; touch -d @1234567890 program")
    assert box.sh("stat -c %A fifo program; stat -c %Y program") == "prw-r--r--\n-rwsr-xr-x\n1234567890\n"
    assert box.host("find", box.top, "-perm", "/6000", "-o", "-type", "p").stdout == ""


def test_held_changes_outlive_a_kill(box):
    plant(box.work, {"old": ""})
    shell = Shell(box, [*HOLD, "--name", "killed"])
    shell.tell("rm old; mkdir new; exec 3>new/log; echo unfinished >&3")
    shell.process.kill()
    shell.close()
    assert box.sh("ls; cat new/log; stat -c %s new/log", flags=["--name", "killed"]) == "new\nunfinished\n11\n"


def test_a_full_disk_refuses_changes_and_loses_none(root_box):
    guest = "echo kept >file; ! head -c 2M /dev/zero >large; n=0; while mkdir folder$n; do n=$((n + 1)); done; echo $n"
    script = f"""mount -t tmpfs -o size=1m none {root_box.state} || exit 77
                 "$0" run --quiet --name full -- bash -c '{guest}'
                 mount -o remount,size=9m {root_box.state}
                 "$0" run --quiet --name full -- sh -c 'ls | grep -c folder; cat file'"""
    done = root_box.host("unshare", "--mount", "sh", "-c", script, root_box.program)
    if done.returncode == 77 or done.stderr.startswith("unshare"):
        pytest.skip("cannot mount a small filesystem")
    made, found, text = done.stdout.split()
    assert "No space left" in done.stderr
    assert (found, text) == (made, "kept")


def test_a_host_edit_between_the_guests_read_and_its_write_is_a_conflict(box):
    plant(box.work, {"file": "first\n"})
    shell = Shell(box, HOLD)
    shell.tell("text=$(<file)")
    (box.work / "file").write_text("the host's edit\n")
    time.sleep(0.1)
    shell.tell('echo "$text, edited" >next; mv next file')
    shell.close()
    assert box.cli("apply").returncode != 0
    assert (box.work / "file").read_text() == "the host's edit\n"


@every_mode
def test_host_edits_show_within_100_ms(box, mode):
    plant(box.work, {"folder/edited": "old", "folder/replaced": "old", "folder/removed": "", "swapped/old": ""})
    shell = Shell(box, mode)
    shell.tell("touch folder/own swapped/own")
    look = "echo $(ls folder; cat folder/{edited,replaced}; stat -c ' %s' folder/edited; ls swapped | grep -v own)"
    assert shell.ask(look) == "edited own removed replaced oldold 3 old"

    plant(box.work, {"folder/edited": "newer", "next": "new", "folder/added": "", "staged/new": ""})
    (box.work / "next").rename(box.work / "folder/replaced")
    (box.work / "folder/removed").unlink()
    (box.work / "swapped").rename(box.work / "away")
    (box.work / "staged").rename(box.work / "swapped")
    time.sleep(0.1)
    assert shell.ask(look) == "added edited own replaced newernew 5 new"


def test_host_edits_show_as_soon_in_a_directory_that_has_come_to_be_watched(box):
    plant(box.work, {"folder/edited": "old", "folder/removed": ""})
    shell = Shell(box, DROP)
    look = "echo $(ls folder; stat -c %s folder/edited)"
    shell.tell("for round in 1 2 3; do ls -l folder >/dev/null; sleep 0.55; done")
    assert shell.ask(look) == "edited removed 3"
    plant(box.work, {"folder/edited": "newer", "folder/added": ""})
    (box.work / "folder/removed").unlink()
    time.sleep(0.1)
    assert shell.ask(look) == "added edited 5"


def test_a_watch_does_not_hide_edits_that_it_is_not_told_of(box):
    plant(box.work, {"folder/inner/old": "", "folder/linked": "old"})
    os.link(box.work / "folder/linked", box.work / "other")
    os.utime(box.work / "folder/inner", (0, 0))
    shell = Shell(box, DROP)
    look = "echo $(stat -c %Y folder/inner | cut -c1; stat -c %s folder/linked)"
    shell.tell("for round in 1 2 3; do ls -l folder >/dev/null; sleep 0.55; done")
    assert shell.ask(look) == "0 3"
    plant(box.work, {"folder/inner/new": ""})
    with open(box.work / "other", "a") as file:
        file.write("er")
    time.sleep(0.1)
    assert shell.ask(look) == "1 5"


WATCHER = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
libc.inotify_add_watch(fd, b".", 0x100 | 0x200 | 0x8)
open("own", "w").close()
print("ready", flush=True)
while True:
    events = os.read(fd, 4096)
    while events:
        _, mask, _, size = struct.unpack_from("iIII", events)
        name, events = events[16:16 + size].rstrip(b"\\0").decode(), events[16 + size:]
        print(hex(mask), name)
        if mask == 0x200:
            sys.exit()
"""


@every_mode
def test_inotify_reports_each_edit_once_and_no_hidden_name(box, mode):
    process = box.start("run", *mode, "--hide", "**/.env", "--", "/usr/bin/python3", "-c", WATCHER)
    assert process.stdout.readline() == "ready\n"
    plant(box.work, {".env": "secret", "theirs": "text"})
    (box.work / "theirs").unlink()
    assert process.communicate(timeout=60)[0].splitlines() == [
        "0x100 own", "0x8 own", "0x100 theirs", "0x8 theirs", "0x200 theirs"]


@every_mode
def test_a_hidden_file_stays_hidden_when_its_folder_moves(box, mode):
    plant(box.work, {"config/secret": "secret", "config/plain": "plain"})
    script = "mv config moved; ls moved; cat moved/*; ! cat moved/secret 2>/dev/null"
    assert box.sh(script, flags=[*mode, "--hide", "config/secret*"]) == "plain\nplain"


@every_mode
def test_links_never_lead_out_of_a_granted_tree(box, mode):
    plant(box.top, {"outside/file": "planted"})
    (box.work / "absolute").symlink_to(box.top / "outside/file")
    (box.work / "relative").symlink_to("../outside")
    script = "cat absolute relative/file ../outside/file; echo x >absolute; echo x >relative/file"
    assert "planted" not in box.run("bash", "-c", script, flags=mode).stdout
    assert (box.top / "outside/file").read_text() == "planted"


@pytest.mark.parametrize("change, expected", [
    ("rm one", "1 400 4"), ("chmod 600 one; echo more >>two", "2 600 9"),
    ("exec 3<one; chmod 600 one; echo more >>two", "2 600 9"), ("chmod 600 one; rm one; echo more >>two", "1 600 9"),
    ("ln one three", "3 400 4"), ("stat two; chmod 600 one; echo more >>one; rm one", "1 600 9"),
])
@pytest.mark.parametrize("other", ["two", "folder/two"])
def test_a_change_through_one_hard_link_shows_at_once_under_the_other(box, change, expected, other):
    plant(box.work, {"one": "old\n", "folder/plain": ""})
    (box.work / "one").chmod(0o400)
    os.link(box.work / "one", box.work / other)
    script = f"ls . folder; {change}; stat -c '%h %a %s' two".replace("two", other)
    assert box.sh(script, flags=["--workspace-mode", "write"]).splitlines()[-1] == expected


READER = """
import os, time
seen, end = set(), time.monotonic() + 0.5
while time.monotonic() < end or not seen:
    for path in "folder/file", "file":
        try:
            with open(path, "r+") as file:
                seen.add(file.read())
            os.chmod(path, 0o600)
        except OSError:
            pass
print(*seen)
"""


def test_swapping_links_in_on_the_host_never_leads_a_look_up_out(box):
    plant(box.top, {"outside/file": "planted", "work/folder/file": "granted", "work/file": "granted"})
    (box.work / "folder.link").symlink_to(box.top / "outside")
    (box.work / "file.link").symlink_to(box.top / "outside/file")
    mode_before = (box.top / "outside/file").stat().st_mode
    process = box.start("run", *WRITE, "--", "/usr/bin/python3", "-c", READER)
    renameat2, at_cwd, exchange = ctypes.CDLL(None).renameat2, -100, 2
    while process.poll() is None:
        for path in box.work / "folder", box.work / "file":
            assert renameat2(at_cwd, bytes(path), at_cwd, bytes(path) + b".link", exchange) == 0
    assert process.stdout.read() == "granted\n"
    assert (box.top / "outside/file").stat().st_mode == mode_before


def test_a_volume_may_be_one_file_and_may_lie_in_another(box):
    plant(box.top, {"settings": "old\n", "input/file": "input\n"})
    volumes = ["-v", f"{box.top}/settings:{box.work}/new/settings", "-v", f"{box.top}/input:{box.work}/in:ro"]
    script = "echo new >>new/settings; chmod 600 new/settings; cat in/file; ls; ! touch in/file 2>/dev/null"
    assert box.sh(script, flags=[*WRITE, *volumes]) == "input\nin\nnew\n"
    assert (box.top / "settings").read_text() == "old\nnew\n"
    assert (box.top / "settings").stat().st_mode & 0o777 == 0o600
    assert os.listdir(box.work) == []


FIND_LOCK = """import fcntl, struct
lock = struct.unpack("hhqqi4x", fcntl.fcntl(open("file"), fcntl.F_GETLK, bytes(32)))
print(lock[0], *lock[2:4])"""


def test_a_volume_shares_its_locks_with_the_host(box):
    plant(box.work, {"file": ""})
    shell = Shell(box, WRITE)
    with open(box.work / "file", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_EX, 10)
        assert shell.ask("flock -n file true || echo held") == "held"
        lock = "/usr/bin/python3 -c 'import fcntl; fcntl.lockf(open(\"file\", \"r+\"), 6, 1, %d)' 2>&-; echo $?"
        assert (shell.ask(lock % 9), shell.ask(lock % 10)) == ("1", "0")
        assert shell.ask(f"/usr/bin/python3 -c '{FIND_LOCK}'") == f"{fcntl.F_WRLCK} 0 10"
        fcntl.flock(file, fcntl.LOCK_UN)
        shell.tell("exec 3<file; flock 3")
        with pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shell.tell("exec 3<&-")
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_another_user_owns_the_callers_files(box):
    plant(box.work, {"file": ""})
    assert box.sh("echo x >>file; touch new; stat -c %u:%g file new", flags=["-u", "1234:99"]) == "1234:99\n" * 2
    assert box.sh("stat -c %u file new") == f"{box.uid}\n" * 2


@every_mode
def test_the_disk_limit_is_exact_and_removal_frees_it(box, mode):
    script = """! head -c 2M /dev/zero 2>/tmp/error >first
                ! truncate -s 1 second 2>>/tmp/error
                ! fallocate -l 1M second 2>>/tmp/error
                grep -c 'No space left' /tmp/error; stat -c %s first
                rm first; head -c 1M /dev/zero >second"""
    assert box.sh(script, flags=[*mode, "--disk-limit", "1m"]) == f"3\n{1 << 20}\n"


def test_the_disk_rate_slows_writes(box):
    start = time.monotonic()
    box.sh("head -c 1M /dev/zero >file", flags=["--disk-rate", "2m"])
    assert time.monotonic() - start >= 0.39
