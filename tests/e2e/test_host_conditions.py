"""A run goes on when the host stops it for a while, or gives it few descriptors."""

import os
import signal

import pytest
from host_processes import descendants, thread_states, until

MAP_MANY = """import mmap, os, subprocess, sys
os.chdir(sys.argv[1])
def mapped(name, **how):
    with open(name, "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0, **how)
    return mapping
for name in "written", "watched":
    open(name, "w").write("old")
written, watched = mapped("written"), mapped("watched", prot=mmap.PROT_READ)
for number in range(600):
    with open(str(number), "wb") as file:
        file.seek(1 << 20); file.write(b"%d" % number)
    mapped(str(number), prot=mmap.PROT_READ).close()
written[:] = b"new"
with open("watched", "r+") as file:
    file.write("new")
assert (open("written").read(), watched[:]) == ("new", b"new")
for number in range(600):
    assert open(str(number), "rb").read() == bytes(1 << 20) + b"%d" % number
subprocess.run(["echo", "started"])"""


@pytest.mark.parametrize("folder, flags", [("/tmp", []), ("/tmp", ["--memory", "1g"]), (".", ["--rm"])])
def test_files_that_were_once_mapped_do_not_use_up_the_descriptors(box, folder, flags):
    box.prefix = ["prlimit", "--nofile=512"]
    done = box.run("python3", "-c", MAP_MANY, folder, flags=flags)
    assert done.stdout == "started\n", done.stderr


@pytest.mark.parametrize("waiting", ["read line", "until read -t 0; do :; done"])
def test_guest_goes_on_after_the_host_stops_and_continues_every_process(box, platform, waiting):
    reader, writer = os.pipe()
    launcher = box.start("run", "--platform", platform, "--", "bash", "-c", f"echo up; {waiting}; echo on",
                         stdin=reader)
    assert launcher.stdout.readline() == "up\n"
    everyone = [launcher.pid, *descendants(launcher.pid)]
    for order in everyone, everyone[::-1]:
        for pid in order:
            os.kill(pid, signal.SIGSTOP)
        until(lambda: thread_states(launcher.pid) == {"T"})
        for pid in order:
            os.kill(pid, signal.SIGCONT)
    os.write(writer, b"\n")
    assert launcher.communicate(timeout=30)[0] == "on\n"
    os.close(reader)
    os.close(writer)
