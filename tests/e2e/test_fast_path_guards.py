"""A guest can write all of its desk, and read all that it is lent. Neither gives it a right."""

import pytest
from test_confinement import build

MARKS = {"PUBLIC": "for anybody to read", "SECRET": "not for the guest"}
NO_DESK = 2


def files_of(box):
    return {path.name: (path.stat().st_size, path.stat().st_mtime_ns) for path in (box.work / "files").iterdir()}


def check(box, name, *flags, private_mode=0):
    """Runs one check of guests/forge_calls.c. The small files go into the atlas, and the large ones are lent."""
    folder = box.work / "files"
    folder.mkdir()
    files = [(f"small{number}", "PUBLIC", 1, 0o444) for number in range(20)] + [
        ("large", "PUBLIC", 20000, 0o444), ("masked", "SECRET", 1, 0o644), ("masked-large", "SECRET", 20000, 0o644),
        ("unreadable", "SECRET", 1, private_mode), ("unreadable-large", "SECRET", 20000, private_mode)]
    for file, mark, times, mode in files:
        (folder / file).write_text(MARKS[mark] * times)
        (folder / file).chmod(mode)
    before = files_of(box)
    marks = [f"--env={key}={text}" for key, text in MARKS.items()]
    done = box.run(build(box, "forge_calls"), name,
                   flags=["--rm", "--quiet", "--timeout=100", "--hide=files/masked*", *marks, *flags])
    assert files_of(box) == before
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["noise", "entries", "opens", "mirror"])
@pytest.mark.parametrize("mode", ["hold", "write"])
def test_a_guest_that_forges_its_desk_gains_nothing(box, platform, mode, name):
    assert check(box, name, "--platform", platform, "--workspace-mode", mode) == (0, "")


@pytest.mark.parametrize("flag", ["--rm", "--rm=false", "--workspace-mode=write"])
def test_neither_the_atlas_nor_a_lent_file_can_be_written(box, flag):
    assert check(box, "sealed", flag) == (0, "")


@pytest.mark.parametrize("mode", ["hold", "write"])
def test_nothing_of_a_masked_or_unreadable_file_is_published(box, mode):
    assert check(box, "secrets", "--workspace-mode", mode) == (0, "")


@pytest.mark.parametrize("way", ["setuid", "chroot", "vfork"])
def test_what_root_was_lent_goes_with_its_privileges(box, way):
    assert check(box, way, "-u", "0", private_mode=0o600) == (0, "")


def test_a_guest_that_makes_the_stub_loop_can_be_killed(box, platform):
    assert check(box, "loop", "--platform", platform) == (0, "")


def test_a_guest_that_forges_a_post_can_be_killed(box):
    assert check(box, "posts") == (0, "")


def test_without_the_fast_path_there_is_no_desk(box):
    assert check(box, "loop", "--no-fast-path") == (NO_DESK, "")
