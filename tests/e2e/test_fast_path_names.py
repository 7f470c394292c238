"""The fast path answers repeated look-ups inside the guest. Every change must still show at once."""

import textwrap

import pytest

PRELUDE = """
import errno, os, subprocess

def ask(name):
    '''What lstat and readlink say, after they have been asked often enough to be answered in the guest.'''
    answers = set()
    for _ in range(300):
        try:
            os.lstat(name)
            answers.add(os.readlink(name))
        except OSError as error:
            answers.add(errno.errorcode[error.errno])
    assert len(answers) == 1, answers
    return answers.pop()
"""

CHANGES = {
    "creation": """
        assert ask("/usr/new") == ask("/usr/new/inner") == "ENOENT"
        os.mknod("/usr/new")
        assert (ask("/usr/new"), ask("/usr/new/inner")) == ("EINVAL", "ENOTDIR")
        os.unlink("/usr/new")
        assert ask("/usr/new") == "ENOENT"
        subprocess.run(["ln", "-s", "target", "/usr/new"])
        assert ask("/usr/new") == "target"
    """,
    "rename of a folder above": """
        os.makedirs("/usr/empty"); os.makedirs("/usr/full/name")
        assert ask("/usr/empty/name") == "ENOENT"
        os.rename("/usr/full", "/usr/empty")
        assert ask("/usr/empty/name") == "EINVAL"
    """,
    "a link on the way, in another filesystem": """
        os.symlink("/usr/share", "/tmp/link")
        assert ask("/tmp/link/env") == "ENOENT"
        os.unlink("/tmp/link"); os.symlink("/usr/bin", "/tmp/link")
        assert ask("/tmp/link/env") != "ENOENT"
    """,
    "a dangling link is not missing": """
        os.symlink("nowhere", "/usr/dangling")
        assert not any(os.path.exists("/usr/dangling") for _ in range(300))
        assert ask("/usr/dangling") == "nowhere"
    """,
    "mount": """
        os.makedirs("/usr/place/name")
        assert ask("/usr/place/name") == "EINVAL"
        subprocess.run(["mount", "-t", "tmpfs", "none", "/usr/place"])
        assert ask("/usr/place/name") == "ENOENT"
    """,
    "chroot": """
        assert ask("/env") == "ENOENT"
        os.chroot("/usr/bin")
        assert ask("/env") != "ENOENT"
    """,
    "another user": """
        os.mkdir("/usr/private", 0o700)
        assert ask("/usr/private/name") == "ENOENT"
        os.seteuid(123)
        assert ask("/usr/private/name") == "EACCES"
    """,
}


def run(box, script, *flags):
    done = box.run("/usr/bin/python3", "-c", PRELUDE + textwrap.dedent(script), flags=["--rm", *flags])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_by_root_shows_at_once(box, change):
    run(box, CHANGES[change], "-u", "0", "--cap-add", "SYS_ADMIN")


def test_closing_a_folder_shows_at_once(box):
    run(box, """
        os.mkdir("/tmp/gate"); os.symlink("/usr", "/tmp/gate/usr")
        assert ask("/tmp/gate/usr/none") == "ENOENT"
        os.chmod("/tmp/gate", 0)
        assert ask("/tmp/gate/usr/none") == "EACCES"
    """)


def test_a_file_that_the_host_makes_in_the_workspace_shows(box):
    script = "import os; name = os.path.abspath('late')\nfor _ in range(300): os.path.exists(name)\n" \
             "print(flush=True)\nwhile not os.path.exists(name): os.sched_yield()"
    guest = box.start("run", "--rm", "--", "/usr/bin/python3", "-c", script)
    guest.stdout.readline()
    (box.work / "late").touch()
    assert guest.wait(timeout=60) == 0
