"""Standard input and output that are pipes, files and sockets."""

import os
import signal
import socket

import pytest


def test_bytes_pass_through_unchanged(box, platform):
    data = os.urandom(3_000_000)
    assert box.run("cat", flags=["--platform", platform], input=data, text=False).stdout == data


def test_files_are_used_at_the_callers_offset(box):
    (box.top / "in").write_text("one\ntwo\nthree\n")
    guest = "read line; echo $line; echo error >&2; head -n1 /dev/stdin; echo last"
    box.host("sh", "-c", '{ echo first; "$@"; cat; } <../in >../out 2>&1', "-",
             box.program, "run", "--", "sh", "-c", guest)
    assert (box.top / "out").read_text() == "first\none\nerror\none\nlast\ntwo\nthree\n"


def test_stream_opens_again_but_only_in_its_own_direction(box):
    (box.top / "in").write_text("kept")
    with open(box.top / "in") as source:
        done = box.run("sh", "-c", "echo out >/dev/stdout; echo lost >/dev/stdin", stdin=source)
    assert (done.stdout, (box.top / "in").read_text()) == ("out\n", "kept")
    assert "Permission denied" in done.stderr


def test_stalled_reader_holds_up_only_the_writer(box):
    process = box.start("run", "--", "sh", "-c", "yes & sleep 0.3; echo alive >&2; wait")
    assert process.stderr.readline() == "alive\n"


def test_closed_reader_ends_the_writer_by_sigpipe(box):
    process = box.start("run", "--", "yes")
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait(20) == 128 + signal.SIGPIPE


def test_event_loop_works_on_a_socket_whose_flags_stay_the_callers(box):
    ours, theirs = socket.socketpair()
    guest = """import os, select
os.set_blocking(0, False); loop = select.epoll(); loop.register(0, select.EPOLLIN | select.EPOLLET)
for _ in range(2): os.write(1, b"?"); loop.poll(); os.write(1, os.read(0, 9).upper())"""
    with ours, theirs:
        process = box.start("run", "--", "python3", "-c", guest, stdin=theirs, stdout=theirs)
        ours.settimeout(20)
        for letter in b"a", b"b":
            assert ours.recv(1) == b"?" and os.get_blocking(theirs.fileno())
            ours.send(letter)
            assert ours.recv(1) == letter.upper()
        assert process.wait(20) == 0


def test_node_reads_and_writes_the_sockets_that_a_node_parent_would_give_it(box):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"through")
        ours.shutdown(socket.SHUT_WR)
        done = box.run("node", "-e", "process.stdin.pipe(process.stdout)", stdin=theirs, stdout=theirs)
        assert (done.returncode, ours.recv(99, socket.MSG_DONTWAIT)) == (0, b"through")


ERASERS = """import mmap, os
def overwrite(fd): os.lseek(fd, 0, os.SEEK_SET); os.write(fd, b"+")
def scribble(fd): mmap.mmap(fd, 1)[0] = 0
for fd in 0, 1:
    for erase in (lambda fd: os.ftruncate(fd, 0), lambda fd: os.truncate(f"/dev/fd/{fd}", 1), overwrite, scribble,
                  lambda fd: os.pwrite(fd, b"+", 0), lambda fd: open(f"/dev/fd/{fd}", "w").close()):
        try: erase(fd)
        except OSError: pass
os.write(1, b"new")"""


@pytest.mark.parametrize("flags", [os.O_WRONLY | os.O_APPEND, os.O_RDWR | os.O_APPEND, os.O_WRONLY, os.O_RDWR])
def test_what_a_redirected_file_held_cannot_be_erased(box, flags):
    files = box.top / "in", box.top / "out"
    for file in files:
        file.write_text("earlier\n")
    with open(files[0], "r+") as source, open(os.open(files[1], flags), "wb") as log:
        assert box.run("python3", "-c", ERASERS, stdin=source, stdout=log).returncode == 0
    assert [file.read_text().replace("\n++", "\n") for file in files] == ["earlier\n", "earlier\nnew"]


def test_guest_may_rewrite_its_own_output(box):
    guest = "import os; os.write(1, b'size=?, rest'); os.pwrite(1, b'6', 13); os.ftruncate(1, 14)"
    box.host("sh", "-c", '{ echo earlier; "$@"; } >../out', "-", box.program, "run", "--", "python3", "-c", guest)
    assert (box.top / "out").read_text() == "earlier\nsize=6"


@pytest.mark.parametrize("script", ["exec > >(sleep 0.1; tee log); seq 3", "seq 3 > >(sleep 0.1; cat)",
                                    "exec > >(sort | { sleep 0.1; cat; }); seq 3",
                                    "exec > >(sleep 0.1; cat); sleep 1000 & seq 3"])
def test_output_on_its_way_through_a_logger_arrives(box, script):
    done = box.run("bash", "-c", script + "; exit 3", flags=["--rm"])
    assert (done.returncode, done.stdout) == (3, "1\n2\n3\n")
    assert "missing" not in done.stderr


def test_filter_that_never_reads_is_named_and_does_not_hold_the_run(box):
    done = box.run("bash", "-c", "exec > >(exec sleep 1000); echo lost")
    assert done.returncode == 0 and "before sleep had read all its input" in done.stderr
