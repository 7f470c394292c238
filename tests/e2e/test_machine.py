"""A sandbox is a machine of its own: /proc and /sys show its limits and nothing of the host, and all memory counts."""

import os
from pathlib import Path

import pytest


def test_the_limits_are_the_size_of_the_machine(box):
    output = box.sh("cd /sys/fs/cgroup; cat memory.max cpu.max pids.max; grep MemTotal /proc/meminfo | xargs; "
                    "findmnt -no FSTYPE .", flags=["--memory", "256m", "--cpus", "0.5", "--pids-limit", "77"])
    assert output.splitlines() == ["268435456", "50000 100000", "77", "MemTotal: 262144 kB", "cgroup2"]


def test_the_one_memory_node_holds_all_the_memory(box):
    output = box.sh("head -n 1 /sys/devices/system/node/node0/meminfo", flags=["--memory", "256m"])
    assert output.split() == ["Node", "0", "MemTotal:", "262144", "kB"]


def test_every_file_can_be_read_and_none_names_the_host(box):
    output = box.sh("""
        sleep 60 &
        find /proc /sys \\( -path '/proc/[0-9]*' ! -path "/proc/$!*" -prune \\) -o -type f ! -name mem -print0 |
            xargs -0 cat | tr -cd '[:print:]\\n'
        ls /proc | grep -c '^[0-9]'
    """, flags=["--hostname", "inside"])
    assert int(output.splitlines()[-1]) < 10
    for secret in os.uname().release, Path("/proc/sys/kernel/random/boot_id").read_text(), str(box.state), "memfd:":
        assert secret not in output


HOLDERS = {
    "shared anonymous": "view = mmap.mmap(-1, SIZE); view[:] = bytes(SIZE); view.madvise(mmap.MADV_DONTNEED)",
    "deleted file": """fd = os.open("/tmp", os.O_TMPFILE | os.O_RDWR); os.write(fd, bytes(SIZE))
    view = libc.mmap(None, 1, mmap.PROT_READ, mmap.MAP_PRIVATE, fd, 0); os.close(fd)""",
}


def run_rounds(box, body):
    """Runs `body` 16 times, for 16 MiB each, with half of that in all to spend."""
    script = f"""
import ctypes, mmap, os, time
libc, SIZE, kept = ctypes.CDLL(None), 16 << 20, []
for _ in range(16):
    {body}
time.sleep(30 if kept else 0)
"""
    return box.run("python3", "-c", script, flags=["--memory", "128m"])


@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_that_only_a_mapping_keeps_counts_against_the_limit(box, holder):
    assert run_rounds(box, HOLDERS[holder] + "; kept.append(view)").returncode == 137


def test_such_memory_stops_counting_once_it_is_unmapped(box):
    done = run_rounds(box, HOLDERS["shared anonymous"] + "; view.close(); time.sleep(0.02)")
    assert done.returncode == 0, done.stderr
