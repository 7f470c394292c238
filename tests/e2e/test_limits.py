"""Limits, capabilities and seccomp profiles, with no privilege. test_filesystem.py has those of the disk."""

import json
import os
import select
import subprocess
from pathlib import Path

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


@pytest.fixture
def delegated_cgroup(box):
    """A cgroup that belongs to the box's user."""
    top = Path("/sys/fs/cgroup")
    controllers = top / "cgroup.subtree_control"
    if not box.drops_root or not os.access(controllers, os.W_OK) or "memory" not in controllers.read_text():
        pytest.skip("needs root and cgroup v2")
    cgroup = top / box.top.name
    cgroup.mkdir()
    for path in cgroup, cgroup / "cgroup.procs", cgroup / "cgroup.subtree_control":
        os.chown(path, box.uid, box.uid)
    yield cgroup
    cgroup.rmdir()


def test_delegated_cgroup_backs_up_the_memory_limit_and_is_left_as_it_was(box, delegated_cgroup):
    box.prefix = ["sh", "-c", 'read go; exec "$@"', "sh"]
    run = box.start("run", "--memory", "100m", "--", "sh", "-c", f'echo ready; read go; python3 -c "{TOUCH}" 300 60',
                    stdin=subprocess.PIPE)
    (delegated_cgroup / "cgroup.procs").write_text(str(run.pid))
    print(file=run.stdin, flush=True)
    assert run.stdout.readline() == "ready\n"
    assert int((delegated_cgroup / "agentsentry/memory.max").read_text()) == 228 << 20
    assert "--memory" in run.communicate("\n")[1] and run.returncode == 137
    assert not (delegated_cgroup / "agentsentry").exists()


def test_pages_shared_by_fork_count_once(box):
    script = ("import os, time\nblock = b'x' * (60 << 20)\nfor _ in range(3): os.fork()\ntime.sleep(0.8)\n"
              "try:\n while True: os.wait()\nexcept ChildProcessError: pass")
    done, result = run_for_result(box, "python3", "-c", script, flags=["--memory", "150m"])
    assert done.returncode == 0, done.stderr
    assert 60 << 20 < result["peak_memory_bytes"]


def test_address_space_that_is_only_reserved_is_free(box):
    box.sh("python3 -c 'import mmap, time; m = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE); time.sleep(0.3)'",
           flags=["--memory", "64m"])


# Each builds a program that holds as many MiB as its argument says, and gives the command that runs it.
RUNTIMES = [
    pytest.param("hold.js", "const kept = Buffer.alloc(process.argv[2] << 20, 1); setTimeout(() => kept, 500)",
                 "true", "node hold.js", id="node"),
    pytest.param("hold.c", """#include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(int count, char **words) {
            size_t size = atol(words[1]) << 20; char *kept = memset(malloc(size), 1, size);
            usleep(500000); free(kept); }""",
                 "gcc -fsanitize=address hold.c -o hold", "./hold", id="asan"),
    pytest.param("hold.go", """package main
        import ("bytes"; "os"; "runtime"; "strconv"; "time")
        func main() { size, _ := strconv.Atoi(os.Args[1]); kept := bytes.Repeat([]byte{1}, size << 20)
            time.Sleep(time.Second / 2); runtime.KeepAlive(kept) }""",
                 "go build hold.go", "./hold", id="go", marks=pytest.mark.long),
    pytest.param("Hold.java", """class Hold { static byte[] kept;
        public static void main(String[] words) throws Exception {
        java.util.Arrays.fill(kept = new byte[Integer.parseInt(words[0]) << 20], (byte) 1); Thread.sleep(500); } }""",
                 "javac Hold.java", "java -Xmx1g Hold", id="jvm", marks=pytest.mark.long),
]


@pytest.mark.parametrize("name, source, build, command", RUNTIMES)
def test_runtime_that_reserves_much_runs_under_the_limit_and_is_held_to_it(box, name, source, build, command):
    (box.work / name).write_text(source)
    assert box.host(*build.split(), timeout=600).returncode == 0
    box.sh(f"{command} 20", flags=["--memory", "128m"])
    assert run_for_result(box, *command.split(), 400, flags=["--memory", "128m"])[1]["reason"] == "memory"


@pytest.mark.parametrize("step", [
    "os.mkdir(f'/tmp/{number:0200}')",
    "kept.append(os.pipe()); os.write(kept[-1][1], bytes(65536))",
    "kept.append(socket.socketpair()); kept[-1][0].send(bytes(100000))",
], ids=["names", "pipes", "sockets"])
def test_what_the_sentry_keeps_for_a_guest_counts_as_memory(box, step):
    script = f"import os, socket, time\nkept = []\nfor number in range(200000): {step}\ntime.sleep(60)"
    done, result = run_for_result(box, "python3", "-c", script, flags=["--memory", "24m", "--ulimit", "nofile=100000"])
    assert result["reason"] == "memory" or "Cannot allocate memory" in done.stderr or "No buffer space" in done.stderr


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


def test_callers_limit_on_open_files_is_inherited(box):
    box.prefix = ["prlimit", "--nofile=1500:2000"]
    assert box.sh("ulimit -Sn; ulimit -Hn").split() == ["1500", "2000"]


@pytest.mark.parametrize("flags, script, name, words", [
    (["--ulimit", "nofile=8"], "paste /dev/null{,,,,,,,,}", "ulimit-nofile", "8 open files"),
    (["--ulimit", "fsize=1k"], "head -c 2k /dev/zero >/tmp/file", "ulimit-fsize", "size limit of 1k"),
    (["--ulimit", "nproc=2"], "exec sh -c 'sleep 9 & sleep 9 & wait'", "ulimit-nproc", "2 tasks"),
    (["--ulimit", "cpu=1"], "while :; do :; done", "ulimit-cpu", "1 CPU second;"),
    (["--tmpfs", "/small:size=1m"], "head -c 2m /dev/zero >/small/file", "tmpfs", "--tmpfs"),
    (["--disk-limit", "1m"], "head -c 2m /dev/zero >file", "disk", "disk limit of 1m"),
    (["--output-limit", "1k"], "seq 10000; sleep 60", "output", "output limit of 1k"),
    (["--timeout", "0.3"], "sleep 60", "timeout", "after 300ms"),
])
def test_each_limit_says_that_it_was_hit(box, flags, script, name, words):
    done, result = run_for_result(box, "bash", "-c", script, flags=flags)
    assert done.returncode != 0 and result["limits"] == [name] and done.stderr.count(words) == 1


def test_timeout_holds_while_nobody_reads_standard_error(box):
    script = "yes >&2 & sleep 0.2; : >refused 2>&-; sleep 60"
    run = box.start("run", "--timeout", "2s", "--workspace-mode", "read", "--", "bash", "-c", script)
    assert select.select([run.stdout], [], [], 30)[0] and run.stdout.read() == ""
    assert "timed out" in run.stderr.read()


def test_limit_that_a_guest_set_itself_is_not_reported(box):
    assert run_for_result(box, "bash", "-c", "ulimit -n 8; paste /dev/null{,,,,,,,,}", flags=[])[1]["limits"] == []


def test_tmpfs_size_and_output_limit_are_exact(box):
    script = "head -c 2m /dev/zero >/small/file || wc -c </small/file"
    assert box.sh(script, flags=["--tmpfs", "/small:size=1m"]) == "1048576\n"
    assert box.run("yes", flags=["--output-limit", "1000"]).stdout == "y\n" * 500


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
