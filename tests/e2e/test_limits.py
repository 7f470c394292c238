"""--memory, --cpus, --pids-limit, --ulimit, capabilities and seccomp profiles, with no cgroup and no privilege."""

import json

import pytest

TOUCH = "import sys, time; block = b'x' * (int(sys.argv[1]) << 20); time.sleep(float(sys.argv[2]))"


def run_for_result(box, *command, flags):
    done = box.run(*command, flags=[*flags, "--result", box.top / "result.json"])
    return done, json.loads((box.top / "result.json").read_text())


@pytest.mark.parametrize("hog", [
    f'python3 -c "{TOUCH}" 300 60',
    f'for _ in 1 2 3 4 5 6; do python3 -c "{TOUCH}" 40 60 & done; wait',
    "head -c 300M /dev/zero >/dev/shm/fill; sleep 60",
    "python3 -c 'import mmap, time; m = mmap.mmap(-1, 300 << 20); m.write(bytes(300 << 20)); time.sleep(60)'",
], ids=["one process", "many processes", "a memory file", "shared memory"])
def test_memory_limit_ends_the_run_and_says_so(box, hog):
    done, result = run_for_result(box, "sh", "-c", hog, flags=["--memory", "100m"])
    assert (done.returncode, result["reason"]) == (137, "memory")
    assert "--memory" in done.stderr


def test_pages_shared_by_fork_count_once(box):
    script = ("import os, time\nblock = b'x' * (60 << 20)\nfor _ in range(3): os.fork()\ntime.sleep(0.8)\n"
              "try:\n while True: os.wait()\nexcept ChildProcessError: pass")
    done, result = run_for_result(box, "python3", "-c", script, flags=["--memory", "150m"])
    assert done.returncode == 0, done.stderr
    assert 60 << 20 < result["peak_memory_bytes"]


def test_address_space_that_is_only_reserved_is_free(box):
    box.sh("python3 -c 'import mmap, time; m = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE); time.sleep(0.3)'",
           flags=["--memory", "64m"])


def test_guest_sees_the_memory_limit(box):
    assert int(box.sh("getconf _PHYS_PAGES", flags=["--memory", "128m"])) == (128 << 20) // 4096


def test_cpu_limit_bounds_all_guests_together(box, platform):
    script = "for _ in 1 2; do timeout 1.5 sh -c 'while :; do :; done' & done; wait"
    done, result = run_for_result(box, "sh", "-c", script, flags=["--cpus", "0.25", "--platform", platform])
    assert done.returncode == 0, done.stderr
    assert result["cpu_seconds"] < 0.25 * result["wall_seconds"] + 0.3


def test_pids_limit_is_exact_and_frees_up_again(box):
    script = """
import os, signal
for _ in range(2):
    children = []
    try:
        while len(children) < 50:
            children.append(os.fork() or signal.pause())
    except BlockingIOError:
        print(len(children))
    for child in children:
        os.kill(child, 9)
        os.waitpid(child, 0)
"""
    done = box.run("python3", "-c", script, flags=["--pids-limit", "10"])
    assert done.stdout.split() == ["9", "9"]
    assert "--pids-limit" in done.stderr


def test_ulimits_reach_the_command_and_cannot_be_raised(box):
    script = "ulimit -Sn; ulimit -Hn; ! ulimit -n 100 2>/dev/null"
    assert box.sh(script, flags=["--ulimit", "nofile=32:64"]).split() == ["32", "64"]


def test_dropped_capability_is_gone_for_root(box):
    script = "touch /tmp/file; chown 1 /tmp/file"
    box.sh(script, flags=["-u", "0"])
    assert "not permitted" in box.run("sh", "-c", script, flags=["-u", "0", "--cap-drop", "CHOWN"]).stderr


def test_added_capability_lets_root_rename_the_sandbox(box):
    script = "import ctypes, os; libc = ctypes.CDLL(None); libc.sethostname(b'new', 3); libc.setdomainname(b'nis', 3)"
    shown = box.sh(f'python3 -c "{script}"; cat /proc/sys/kernel/{{host,domain}}name',
                   flags=["-u", "0", "--cap-add", "SYS_ADMIN"])
    assert shown.split() == ["new", "nis"]


@pytest.mark.parametrize("flags, effective", [([], "0"), (["--security-opt", "no-new-privileges"], "1234")])
def test_no_new_privileges_disarms_setuid_programs(box, flags, effective):
    script = "cp /usr/bin/id /tmp; chmod 4755 /tmp/id; setpriv --reuid 1234 env /tmp/id -u"
    assert box.sh(script, flags=["-u", "0", *flags]).strip() == effective


def profile_flags(box, profile):
    path = box.top / "profile.json"
    path.write_text(profile if isinstance(profile, str) else json.dumps(profile))
    return ["--security-opt", f"seccomp={path}"]


def allowing_all_but(*rules):
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": list(rules)}


def errno_of(box, profile, *calls, flags=()):
    script = ("import ctypes, sys; libc = ctypes.CDLL(None, use_errno=True)\nfor call in sys.argv[1:]:\n"
              " print(ctypes.get_errno() if libc.syscall(*map(ctypes.c_long, eval(call))) == -1 else 0)")
    done = box.run("python3", "-c", script, *map(repr, calls), flags=[*profile_flags(box, profile), *flags])
    assert done.returncode == 0, done.stderr
    return [int(word) for word in done.stdout.split()]


def test_profile_refuses_a_call_and_names_it(box):
    profile = allowing_all_but({"names": ["mkdir", "mkdirat", "not_a_syscall"], "action": "SCMP_ACT_ERRNO"})
    done = box.run("mkdir", "/tmp/new", flags=profile_flags(box, profile))
    assert done.returncode == 1 and "not permitted" in done.stderr and "seccomp" in done.stderr


def test_profile_reaches_the_arguments_of_a_native_call(box, platform):
    madvise = 28
    rule = {"names": ["madvise"], "action": "SCMP_ACT_ERRNO", "errnoRet": 18,
            "args": [{"index": 2, "op": "SCMP_CMP_EQ", "value": 3}, {"index": 2, "op": "SCMP_CMP_EQ", "value": 2}]}
    calls = [(madvise, 0, 0, advice) for advice in (1, 2, 3)]
    assert errno_of(box, allowing_all_but(rule), *calls, flags=["--platform", platform]) == [0, 18, 18]


def test_profile_takes_values_of_64_bits(box):
    getpgid = 121
    rule = {"names": ["getpgid"], "action": "SCMP_ACT_ERRNO",
            "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 2**64 - 1}]}
    assert errno_of(box, allowing_all_but(rule), (getpgid, -1), (getpgid, 0)) == [1, 0]


def test_profile_rules_depend_on_capabilities(box):
    getpgrp = 111
    profile = allowing_all_but({"names": ["getpgrp"], "action": "SCMP_ACT_ERRNO", "excludes": {"caps": ["CAP_BPF"]}})
    assert errno_of(box, profile, (getpgrp,)) == [1]
    assert errno_of(box, profile, (getpgrp,), flags=["--cap-add", "BPF"]) == [0]


def test_allow_list_hides_calls_newer_than_itself(box):
    getpgrp, pidfd_open = 111, 434
    names = {row["name"] for row in json.loads(box.cli("syscalls", "--json").stdout) if row["number"] < 334}
    profile = {"defaultAction": "SCMP_ACT_ERRNO",
               "syscalls": [{"names": sorted(names - {"getpgrp"}), "action": "SCMP_ACT_ALLOW"}]}
    assert errno_of(box, profile, (getpgrp,), (pidfd_open, 1, 0)) == [1, 38]


@pytest.mark.parametrize("profile, words", [
    ('{\n"defaultAction": }', "line 2"),
    ({}, "defaultAction"),
    (allowing_all_but({"names": ["read"], "action": "SCMP_ACT_NOTIFY"}), "SCMP_ACT_NOTIFY"),
    (allowing_all_but({"names": "read", "action": "SCMP_ACT_ERRNO"}), "must be a list"),
    (allowing_all_but({"names": ["read"], "action": "SCMP_ACT_LOG", "args": [{"index": 6, "op": "SCMP_CMP_EQ"}]}),
     "rule 1"),
])
def test_bad_profile_gets_one_line_and_nothing_runs(box, profile, words):
    done = box.run("echo", "ran", flags=profile_flags(box, profile))
    assert (done.returncode, done.stdout) == (125, "")
    assert words in done.stderr and done.stderr.count("\n") == 1
