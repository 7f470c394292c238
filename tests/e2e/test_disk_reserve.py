"""With no flags, guests leave a reserve on the disk that holds the state folder. A small tmpfs stands for that disk."""

import json

import pytest

MIB = 1 << 20
SIZE = 200 * MIB
RESERVE = SIZE // 20
EXPLANATION = "is nearly full"
FILL_HOLES = """import mmap, sys
file = open("sparse", "w+b")
file.truncate(1 << 30)
view = mmap.mmap(file.fileno(), 0)
file.close()
for offset in range(0, int(sys.argv[1]) << 20, 4096):
    view[offset] = 1
print("filled")
"""


def on_small_disk(box, script, inodes=10000):
    """Runs a host script, in which `as` is agentsentry and `free` prints the disk's free bytes and inodes."""
    mount = f"mount -t tmpfs -o size={SIZE},nr_inodes={inodes} disk {box.state}"
    if box.host("unshare", "-rm", "sh", "-c", mount).returncode:
        pytest.skip("cannot mount a small filesystem")
    helpers = f"""as() {{ "$0" "$@"; }}
                  free() {{ stat -f -c '%a %d' {box.state} | {{ read b i; echo $((b * 4096)) $i; }}; }}"""
    return box.host("unshare", "-rm", "bash", "-c", f"{mount}; {helpers}; {script}", box.program)


def free_bytes(done):
    return int(done.stdout.splitlines()[-1].split()[0])


@pytest.mark.parametrize("guest", [
    "cat /dev/zero >big",
    "dd if=/dev/zero of=big bs=300M count=1",
    "truncate -s 1T big; dd if=/dev/zero of=big bs=1M conv=notrunc",
    "for n in $(seq 999); do fallocate -l 1M big$n || exit; done",
    "cat /dev/zero >/usr/big",
    "echo more >>large",
])
def test_a_guest_stops_at_the_reserve(box, guest):
    if "large" in guest:
        (box.work / "large").write_bytes(b"x" * (SIZE - MIB))
    # The guest waits, since a spilled file ends with it.
    done = on_small_disk(box, f"""as run --result ../result -- sh -c '({guest}); echo $?; sleep 0.3' |
                                  {{ read status; echo $status; free; }}""")
    assert done.stdout.split()[0] != "0" and EXPLANATION in done.stderr
    assert free_bytes(done) > RESERVE * 0.9
    assert json.loads((box.top / "result").read_text())["limits"] == ["disk-reserve"]


def test_several_sandboxes_leave_the_reserve(box):
    done = on_small_disk(box, """for name in a b c d; do
                                     as run --name $name -- dd if=/dev/zero of=big bs=150M count=1 &
                                 done; wait; free""")
    assert RESERVE * 0.8 < free_bytes(done) < RESERVE * 1.2


@pytest.mark.parametrize("guest", ["while : >file$((n += 1)); do :; done",
                                   "while n=$((n + 1)); mkdir $(seq -f $n-%0200g 999); do :; done"])
def test_names_leave_the_reserve(box, guest):
    done = on_small_disk(box, f"""head -c 185M /dev/zero >{box.state}/other
                                  as run -- bash -c '{guest}' 2>&1 | tail; free""", inodes=1000)
    assert EXPLANATION in done.stdout
    assert free_bytes(done) > RESERVE * 0.5 and int(done.stdout.split()[-1]) > 30


def test_below_the_reserve_a_guest_reads_removes_and_truncates(box):
    for name in "old", "older":
        (box.work / name).write_text("host\n")
    done = on_small_disk(box, f"""as run -q -- sh -c 'echo kept >kept; echo x >gone; head -c 1M /dev/zero >cut'
                                  as run -q -- sh -c 'cat /dev/zero >big'
                                  head -c 2M /dev/zero >{box.state}/other
                                  as run -q -- sh -ec '! touch new; cat kept old; rm gone old; : >cut; : >older; rm big'
                                  as run -q -- sh -c 'echo new >new; wc -c *'""")
    assert done.stdout.split() == "kept host 0 cut 5 kept 4 new 0 older 9 total".split(), done.stderr


def test_holes_take_no_room_until_a_mapping_fills_them(box):
    (box.work / "fill.py").write_text(FILL_HOLES)
    done = on_small_disk(box, "as run --rm -- python3 fill.py 20")
    assert (done.stdout, done.stderr) == ("filled\n", "")
    done = on_small_disk(box, "as run -- python3 fill.py 1000; echo $?; free")
    assert done.stdout.split()[0] == "135" and EXPLANATION in done.stderr
    assert free_bytes(done) > RESERVE * 0.5


def test_statfs_shows_what_the_guest_may_use(box):
    done = on_small_disk(box, "as run -- stat -f -c '%b %a' . /usr")
    for line in done.stdout.splitlines():
        total, available = (int(word) * 4096 for word in line.split())
        assert total == SIZE and SIZE - RESERVE - MIB < available <= SIZE - RESERVE
    assert len(done.stdout.splitlines()) == 2


def test_sealing_leaves_the_reserve_when_it_copies_an_open_file(box):
    done = on_small_disk(box, """as run -d --name open -- sleep 100 >&2
        as exec open -- sh -c 'exec 3>log; head -c 98m /dev/zero >&3; sleep 99 >/dev/null 2>&1 &'
        left=$(free); as stop -t 0 open >&2; as run -q --name open -- wc -c log; echo $left""")
    assert done.stdout.split()[0] == str(98 * MIB) and free_bytes(done) > RESERVE * 0.9, done.stderr


def test_sealing_leaves_the_reserve_when_it_keeps_bases(box):
    for number in range(100):
        (box.work / f"text{number}").write_text(f"{number:07}\n" * (MIB // 8))
    done = on_small_disk(box, f"""head -c 150M /dev/zero >{box.state}/other
                                  as run -- sh -c 'for file in *; do : >$file; done'; free""")
    assert "100 modified" in done.stderr and free_bytes(done) > RESERVE * 0.9
