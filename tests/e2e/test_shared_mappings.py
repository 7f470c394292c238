"""Shared mappings follow a file to the copy that an overlay makes of it. The cases are in tests/syscalls/."""

import pytest

from conftest import built_test


@pytest.mark.parametrize("flags", [[], ["--rm"], ["--no-fast-path"]], ids=" ".join)
@pytest.mark.parametrize("source", ["host", "earlier run"])
def test_mappings_agree_after_a_copy(box, platform, source, flags):
    program = built_test(box, "shared_mappings")
    prepare = box.host if source == "host" else box.run
    assert prepare(program, "--prepare").returncode == 0
    done = box.run(program, flags=["--platform", platform, *flags])
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_hosts_other_name_for_a_file_keeps_the_old_content(box):
    (box.work / "one").write_text("old")
    (box.work / "two").hardlink_to(box.work / "one")
    script = """import mmap
views = [mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) for file in (open("one"), open("two"))]
with open("one", "r+") as file: file.write("new")
print(views[0][:], views[1][:], open("two").read())"""
    assert box.run("python3", "-c", script).stdout == "b'new' b'old' old\n"


READER = """import mmap, os
fd = os.open("file", os.O_RDONLY)
view = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
os.closerange(3, 99)  # mmap keeps one of its own
while True:
    with open("/tmp/asked") as asked, open("/tmp/seen", "w") as seen:
        seen.write(view[:3].decode() + "\\n")
"""


def test_a_mapping_follows_its_file_from_one_command_to_the_next(box):
    """Each command seals a layer, and the next write copies the file again."""
    (box.work / "file").write_text("old")
    (box.work / "reader.py").write_text(READER)
    name = box.detach("sh", "-c", "mkfifo /tmp/asked /tmp/seen; exec python3 reader.py")

    def seen_after(script):
        look = "until test -p /tmp/seen; do sleep 0.01; done; : >/tmp/asked; cat /tmp/seen"
        done = box.cli("exec", name, "--", "sh", "-ec", f"{script}; {look}")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    assert seen_after("true") == "old"
    assert seen_after("printf old 1<>file") == "old"
    assert seen_after("printf one 1<>file") == "one"
    assert seen_after("printf two >file") == "two"
    assert seen_after("exec 3<>file; printf 333 >&3; sleep 100 >/dev/null 2>&1 & echo $! >/tmp/writer") == "333"
    assert seen_after("kill $(cat /tmp/writer)") == "333"
    assert seen_after("true") == "333"
    assert seen_after("printf end 1<>file") == "end"
