"""Each command that changes a store or the host is killed, or finds the disk full, at each call that changes a file."""

import collections
import json
import re
import shutil

import pytest
from stores import GUEST, HOST, clear, describe, on_host, succeed

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")

CALLS = """open openat write pwrite64 copy_file_range sendfile ftruncate truncate fallocate mkdir mkdirat mknodat linkat
    symlinkat rename renameat renameat2 unlink unlinkat rmdir chmod fchmod fchmodat fchown fchownat utimensat fsetxattr
    fremovexattr fsync fdatasync syncfs""".split()
NEEDS_NO_ROOM = re.compile("unlink|rmdir|.*chmod|.*chown|utimensat|fremovexattr")
CHANGES_NO_FILE = re.compile(r"open(at)?\((?!.*O_CREAT)|write\(\d+<(?!/var|/tmp)|\w+\(\d+</memfd:")
NAME = "job"
IN_SANDBOX = ["--name", NAME]
SAMPLES = 5

every_fault = pytest.mark.parametrize("fault, samples", [
    ("kill", SAMPLES), ("full", SAMPLES),
    pytest.param("kill", None, marks=pytest.mark.long), pytest.param("full", None, marks=pytest.mark.long)])


def traced(box, command, *options):
    return box.host("strace", "-o", box.top / "trace", *options, box.program, *command)


def find_writes(box, command):
    """Runs the command, and gives each call that changes a file as its name, its count by that name, and its text."""
    done = traced(box, command, "-y", "-e", "trace=" + ",".join(CALLS))
    assert done.returncode == 0, done.stderr
    counts, writes = collections.Counter(), []
    for line in (box.top / "trace").read_text().splitlines():
        call = line.partition("(")[0]
        counts[call] += 1
        if call in CALLS and not CHANGES_NO_FILE.match(line):
            writes.append((call, counts[call], line))
    return writes


def each_fault(box, fault, samples, prepare, *command):
    """Prepares afresh and has the command meet the fault, for each write in turn. Yields how it ended."""
    prepare()
    writes = [write for write in find_writes(box, command) if fault == "kill" or not NEEDS_NO_ROOM.match(write[0])]
    assert writes
    stride = max(len(writes) // samples, 1) if samples else 1
    for call, count, line in writes[stride // 2::stride]:
        prepare()
        # strace cannot tell these two from the calls that read, or that print the complaint.
        lasts = "" if call in ("open", "openat", "write") else "+"
        action = f"signal=KILL:when={count}" if fault == "kill" else f"error=ENOSPC:when={count}{lasts}"
        done = traced(box, command, "-e", f"trace={call}", "-e", f"inject={call}:{action}")
        print(f"{fault} at {line}\n{done.stderr}")
        assert done.returncode in ((0, -9) if fault == "kill" else (0, 1, 125))
        assert done.returncode <= 0 or "space" in done.stderr
        yield done


def patch(box):
    done = box.cli("diff", NAME)
    assert (done.returncode, re.findall(".*(?:damaged|conflict).*", done.stderr)) == (0, [])
    return done.stdout


def steps(box):
    return len(json.loads(succeed(box, "log", "--json", NAME))["steps"])


def hold(box, *scripts):
    clear(box.work, box.state)
    on_host(box, HOST)
    for script in scripts:
        box.sh(script, flags=IN_SANDBOX)


class Landing:
    """The host before and after an apply of every kind of change."""

    def __init__(self, box):
        self.box = box
        self.hold()
        self.before, self.patch = describe(box.work, with_times=True), patch(box)
        succeed(box, "apply", NAME)
        self.after = describe(box.work)

    def hold(self):
        hold(self.box, GUEST)
        on_host(self.box, "sed -i s/9/nine/ merged; touch -d @2000 merged")

    def land(self):
        self.hold()
        succeed(self.box, "apply", NAME)

    def check_each_file_is_whole(self):
        contents = {entry[1] for tree in (self.before, self.after) for entry in tree.values()}
        for path, entry in describe(self.box.work).items():
            assert entry[1] in contents or path.endswith(".tmp"), path

    def check_landed(self):
        assert describe(self.box.work) == self.after
        assert patch(self.box) == ""

    def check_taken_back(self):
        assert describe(self.box.work, with_times=True) == self.before
        assert patch(self.box) == self.patch


@every_fault
def test_apply_is_completed_by_another_and_can_then_be_undone(box, fault, samples):
    landing = Landing(box)

    def review():
        landing.hold()
        patch(box)

    for done in each_fault(box, fault, samples, review, "apply", NAME):
        landing.check_each_file_is_whole()
        if done.returncode != 0:
            succeed(box, "apply", NAME)
        landing.check_landed()
        succeed(box, "apply", "--undo", NAME)
        landing.check_taken_back()


@every_fault
def test_half_an_apply_can_be_undone(box, fault, samples):
    landing = Landing(box)
    for _ in each_fault(box, fault, samples, landing.hold, "apply", NAME):
        done = box.cli("apply", "--undo", NAME)
        assert done.returncode == 0 or "no apply to undo" in done.stderr, done.stderr
        landing.check_taken_back()


@every_fault
@pytest.mark.parametrize("later_step", [False, True])
def test_undoing_an_apply_is_completed_by_another(box, fault, samples, later_step):
    landing = Landing(box)

    def prepare():
        landing.land()
        if later_step:
            box.sh("echo later >>edited; echo later >later", flags=IN_SANDBOX)

    prepare()
    succeed(box, "apply", "--undo", NAME)
    landing.patch = patch(box)
    for done in each_fault(box, fault, samples, prepare, "apply", "--undo", NAME):
        landing.check_each_file_is_whole()
        if done.returncode != 0:
            done = box.cli("apply", "--undo", NAME)
            assert done.returncode == 0 or "no apply to undo" in done.stderr, done.stderr
        landing.check_taken_back()


@every_fault
@pytest.mark.parametrize("earlier, command", [
    ([], ["undo", NAME]),
    ([], ["undo", "--to=0", NAME]),
    (["undo", "--to=0", NAME], ["undo", "--undo", NAME]),
    ([], ["discard", NAME, "--", "new", "edited"]),
    (["discard", NAME, "--", "new", "edited"], ["discard", "--undo", NAME]),
], ids=["undo", "undo-all", "undo-undo", "discard", "discard-undo"])
def test_history_is_as_before_or_as_after(box, fault, samples, earlier, command):
    def prepare():
        hold(box, GUEST, "echo again >>edited; rm twin")
        if earlier:
            succeed(box, *earlier)

    hold(box, GUEST)
    between = patch(box), 1
    prepare()
    before = patch(box), steps(box)
    succeed(box, *command)
    after = patch(box), steps(box)
    for done in each_fault(box, fault, samples and samples // 2, prepare, *command):
        # With no room even to record a discard, it frees the content first.
        if done.returncode > 0 and "--" in command:
            done = box.cli(*command)
        now = patch(box), steps(box)
        assert now in (before, after) or (earlier and now == between)
        if now != after:
            assert done.returncode != 0
            succeed(box, *command)
        assert (patch(box), steps(box)) == after


@every_fault
def test_discarded_sandbox_is_gone_or_whole(box, fault, samples):
    hold(box, GUEST)
    before = patch(box)
    for done in each_fault(box, fault, samples, lambda: hold(box, GUEST), "discard", NAME):
        if NAME in succeed(box, "ls"):
            assert done.returncode != 0 and patch(box) == before
            done = box.cli("discard", NAME)
        assert succeed(box, "ls") == ""
        if fault == "kill" or "--undo" in done.stderr:
            succeed(box, "discard", "--undo", NAME)
            assert patch(box) == before


@every_fault
def test_run_that_ends_while_it_seals_loses_nothing(box, fault, samples):
    def prepare():
        hold(box, "echo first | tee first >>edited")

    command = ["run", *IN_SANDBOX, "--", "bash", "-euc", GUEST + "; echo ended"]
    prepare()
    before = patch(box), 1
    succeed(box, *command)
    after = patch(box), 2
    for done in each_fault(box, fault, samples, prepare, *command):
        assert (patch(box), steps(box)) == (after if done.stdout else before)
        assert box.sh("cat first", flags=IN_SANDBOX) == "first\n"
        assert not any(b"Zq8vK2mXp4Lw9RtY" in path.read_bytes() for path in box.state.rglob("*") if path.is_file())


@every_fault
def test_apply_of_a_commit_is_completed_by_another_and_can_then_be_undone(repository, fault, samples):
    box = repository
    on_host(box, "cp -a . ../first")
    look = """git fsck --no-dangling; git log --format=%s; git branch; git status -s; cat b
        find .git -name '*.lock'"""
    before = on_host(box, look)

    def prepare():
        clear(box.work, box.state)
        on_host(box, "cp -a ../first/. .")
        box.sh("echo new >>b; git commit -qam second; git branch side; echo new >staged; git add staged",
               flags=IN_SANDBOX)

    prepare()
    succeed(box, "apply", NAME)
    after = on_host(box, look)
    for done in each_fault(box, fault, samples and samples // 2, prepare, "apply", NAME):
        on_host(box, "git fsck")
        if done.returncode != 0:
            succeed(box, "apply", NAME)
        assert on_host(box, look) == after
        # One that was refused git's part from the start, and said so, is an apply of the files alone.
        for _ in range(2 if done.returncode > 0 and "still held in" in done.stderr else 1):
            succeed(box, "apply", "--undo", NAME)
        assert on_host(box, look) == before


def test_apply_that_is_killed_once_the_index_has_landed_leaves_no_draft(repository):
    draft = repository.work / ".git/index.agentsentry.lock"
    repository.sh("echo new >staged; git add staged", flags=IN_SANDBOX)
    done = traced(repository, ["apply", NAME], "-P", draft, "-e", "trace=unlink",
                  "-e", "inject=unlink:signal=KILL:when=4")
    assert done.returncode == -9 and draft.exists()
    succeed(repository, "apply", NAME)
    assert not draft.exists()
