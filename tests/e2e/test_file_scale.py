"""File trees that pass the name cache's bound, or are deeper than any path can name."""

import textwrap

import pytest


def python(box, script):
    done = box.run("/usr/bin/python3", "-c", textwrap.dedent(script), flags=["--rm", "--quiet"])
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("place, depth", [(".", 4000), ("/tmp", 20000)])
def test_a_tree_deeper_than_any_path_is_used_and_freed(box, place, depth):
    script = f"""
        import errno, os
        os.chdir({place!r})
        top = os.open(".", os.O_PATH)
        for _ in range({depth}):
            os.mkdir("d")
            os.chdir("d")
        try:
            os.readlink("/proc/self/cwd")
        except OSError as error:
            print(errno.errorcode[error.errno])
        try:
            os.rename("d", "below", src_dir_fd=top)
        except OSError as error:
            print(errno.errorcode[error.errno])
    """
    assert python(box, script) == "ENAMETOOLONG\nEINVAL\n"


def test_open_files_and_watches_outlast_a_flood_of_other_names(box):
    script = """
        import ctypes, os
        os.makedirs("/tmp/kept/inner")
        held = os.open("/tmp/kept/inner/file", os.O_CREAT | os.O_WRONLY)
        os.mkdir("watched")
        libc = ctypes.CDLL(None)
        events = libc.inotify_init()
        libc.inotify_add_watch(events, b"watched", 0x100)
        for number in range(70000):
            os.access(f"/tmp/missing-{number}", os.F_OK)
        os.rename("/tmp/kept", "/tmp/moved")
        os.mkdir("watched/new")
        print(os.readlink(f"/proc/self/fd/{held}"), os.read(events, 64)[16:19].decode())
    """
    assert python(box, script) == "/tmp/moved/inner/file new\n"
