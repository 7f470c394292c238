"""--trace shows every call as strace would, and --inject makes calls fail or lag."""

import json
import re
import textwrap
from collections import Counter

import pytest


def python(script):
    return "/usr/bin/python3", "-c", textwrap.dedent(script)


def traced(box, *command, flags=()):
    """Gives the records of a run that must succeed."""
    done = box.run(*command, flags=["--rm", "--trace-file", box.top / "trace.jsonl", *flags])
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in (box.top / "trace.jsonl").read_text().splitlines()]


def test_the_calls_are_those_that_strace_sees(box, platform):
    command = "/usr/bin/cat", "/etc/passwd"
    box.env["LANG"] = "C"
    referee = re.findall(r"^(\w+)\(", box.host("strace", *command).stderr, re.MULTILINE)
    assert [record["syscall"] for record in traced(box, *command, flags=["--platform", platform])] == referee


def test_arguments_are_decoded_as_strace_does(box):
    done = box.run(*python("""
        import mmap, os, signal, socket
        os.write(os.open("new", os.O_WRONLY | os.O_CREAT, 0o600), b"a\\n\\x1b" + b"b" * 40)
        os.access("missing", os.R_OK | os.X_OK)
        os.lseek(3, 1, os.SEEK_CUR), os.fstat(3), os.pipe(), os.kill(os.getpid(), signal.SIGCONT)
        server = socket.create_server(("127.0.0.1", 8000))
        mmap.mmap(-1, 4096)
        os.execv("/usr/bin/true", ["true", "two words"])
    """), flags=["--rm", "--trace"])
    for line in [
        'execve("/usr/bin/python3", ["/usr/bin/python3", "-c", "\\nimport mmap',
        'openat(AT_FDCWD, "new", O_WRONLY|O_CREAT|O_CLOEXEC, 0600) = 3\n',
        'openat(AT_FDCWD, "/etc/ld.so.cache", O_RDONLY|O_CLOEXEC) = 3\n',
        'write(3, "a\\n\\x1b' + "b" * 29 + '"..., 43) = 43\n',
        'access("missing", R_OK|X_OK) = -1 ENOENT (No such file or directory)\n',
        "lseek(3, 1, SEEK_CUR) = 44\n",
        "pipe2([4, 5], O_CLOEXEC) = 0\n",
        "kill(2, SIGCONT) = 0\n",
        "socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC, 0) = 6\n",
        'bind(6, {AF_INET, "127.0.0.1:8000"}, 16) = 0\n',
        "mmap(NULL, 4096, PROT_READ|PROT_WRITE, MAP_SHARED|MAP_ANONYMOUS, -1, 0) = 0x",
        'execve("/usr/bin/true", ["true", "two words"], 0x',
        "exit_group(0) = ?\n",
    ]:
        assert f"[pid     2] {line}" in done.stderr
    assert "{st_mode=0100600, st_size=43, ...}" in done.stderr


def test_a_record_has_its_fields(box):
    [record] = traced(box, "sh", "-c", "rmdir missing; true", flags=["--trace=rmdir"])
    assert record.pop("seconds") >= 0 and record.pop("time").endswith("Z")
    assert record == {"version": 1, "event": "syscall", "pid": 3, "tid": 3, "process": "rmdir", "syscall": "rmdir",
                      "arguments": ['"missing"'], "result": -1, "error": "ENOENT", "injected": False}


@pytest.mark.parametrize("chosen, present, absent", [
    ("mkdir,close", {"mkdir", "close"}, {"openat", "execve"}),
    ("%file", {"execve", "openat", "mkdir"}, {"close", "brk"}),
    ("process", {"execve", "wait4", "exit_group"}, {"openat"}),
    ("%memory", {"brk", "mmap", "mprotect"}, {"read"}),
    ("!%desc,brk", {"mkdir", "wait4"}, {"brk", "read", "openat"}),
])
def test_calls_are_chosen_by_name_or_class(box, chosen, present, absent):
    seen = {record["syscall"] for record in traced(box, "sh", "-c", "mkdir new; exit", flags=[f"--trace={chosen}"])}
    assert present <= seen and not absent & seen


def test_a_call_that_never_returns_is_shown(box):
    done = box.run("sh", "-c", "mkfifo pipe; (while ! grep -q ' S ' /proc/$$/stat; do :; done; kill -9 $$) & : <pipe",
                   flags=["--rm", "--trace=openat"])
    assert '[pid     2] openat(AT_FDCWD, "pipe", O_RDONLY) = ?\n' in done.stderr


def test_a_guest_can_neither_stop_the_trace_nor_reach_its_file(box):
    script = "exec 2>&-; rm -f trace; echo forged >trace; strace -o /dev/null mkdir made"
    assert box.run("sh", "-c", script, flags=["--workspace-mode=write", "--trace-file=trace"]).returncode == 0
    lines = (box.work / "trace").read_text().splitlines()
    assert all(line.startswith("[pid ") for line in lines)
    assert any(line.endswith('mkdir("made", 0777) = 0') for line in lines)


def test_bad_pointers_long_names_and_secrets_are_shown_safely(box):
    records = traced(box, *python("""
        import ctypes, os
        for name in 1, b"\\xff" * 5000, os.environb[b"TOKEN"]:
            ctypes.CDLL(None).rmdir(name)
    """), flags=["--trace=rmdir", "-e", "TOKEN=swordfish"])
    bad, long, secret = (record["arguments"][0] for record in records)
    assert (bad, secret) == ("0x1", '"${TOKEN}"')
    assert long.startswith('"\\xff\\xff') and long.endswith("...") and len(long) <= 4400


def test_a_trace_that_cannot_be_written_stops_the_run(box):
    done = box.run("sleep", "600", flags=["--trace-file", "/dev/full"])
    assert done.returncode == 125 and "the trace cannot be written to /dev/full" in done.stderr


MKDIRS = python("""
    import errno, os
    for number in range(1, 8):
        try:
            os.mkdir(str(number))
        except OSError as error:
            print(f"{number}:{errno.errorcode[error.errno]}", end=" ")
    print(len(os.listdir()))
""")


@pytest.mark.parametrize("specs, output", [
    (["mkdir:error=ENOSPC:when=3"], "3:ENOSPC 6"),
    (["mkdir:error=5:when=6+"], "6:EIO 7:EIO 5"),
    (["mkdir:when=2..6+2:error=eperm"], "2:EPERM 4:EPERM 6:EPERM 4"),
    (["mkdir,mkdirat:retval=0"], "0"),
    (["mkdir:error=EIO:when=1..2", "mkdir:error=EROFS:when=2"], "1:EIO 2:EROFS 5"),
])
def test_a_call_fails_when_it_is_told_to_and_is_not_made(box, platform, specs, output):
    done = box.run(*MKDIRS, flags=["--rm", "--platform", platform, *(f"--inject={spec}" for spec in specs)])
    assert done.stdout == output + "\n"


def test_a_call_lags_and_the_trace_says_that_it_was_injected(box):
    [record] = traced(box, "mkdir", "new", flags=["--trace=mkdir", "--inject=mkdir:delay_enter=50ms:delay_exit=50000"])
    assert record["injected"] and record["result"] == 0 and record["seconds"] >= 0.1


def test_a_long_lag_does_not_hold_up_the_time_out(box):
    assert box.run("mkdir", "new", flags=["--inject=mkdir:delay_enter=1h", "--timeout=200ms"]).returncode == 124


@pytest.mark.parametrize("call, wait", [("clock_nanosleep", "time.sleep(600)"), ("pause", "signal.pause()")])
def test_an_injected_signal_interrupts_its_call(box, platform, call, wait):
    script = f"import signal, sys, time; signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7)); {wait}"
    done = box.run(*python(script), flags=["--platform", platform, f"--inject={call}:signal=SIGUSR1"], timeout=30)
    assert done.returncode == 7


def test_a_call_that_the_host_would_run_can_fail_too(box, platform):
    done = box.run(*python("import os; os.sched_yield()"),
                   flags=["--platform", platform, "--inject=sched_yield:error=EIO"])
    assert "Input/output error" in done.stderr


@pytest.mark.parametrize("flag, cause", [
    ("--trace=opneat", "did you mean openat?"),
    ("--trace=%nothing", "neither a syscall nor one of %file"),
    ("--trace=", "neither a syscall"),
    ("--trace-file=/missing/trace", "cannot write the trace to /missing/trace"),
    ("--inject=mkdir", "say what is to happen"),
    ("--inject=mkdir:error=ENOTHING", "ENOTHING is no errno"),
    ("--inject=mkdir:error=EIO:retval=1", "only one of error= and retval="),
    ("--inject=mkdir:error=EIO:when=0", "counting from 1"),
    ("--inject=mkdir:error=EIO:when=3..2", "counting from 1"),
    ("--inject=mkdir:signal=NOPE", "NOPE is no signal"),
    ("--inject=mkdir:delay_enter=soon", "bad --inject"),
    ("--inject=mkdir:poke=1", "'poke' is not error="),
])
def test_a_bad_flag_is_explained(box, flag, cause):
    done = box.run("true", flags=[flag])
    assert done.returncode == 125 and cause in done.stderr


# The fast path answers hot look-ups inside the guest, and must hide none that something has to see.

HOT = 1000
ASK = f"""
    import errno, os
    def ask(name="/usr/missing"):
        try:
            os.readlink(name)
        except OSError as error:
            return errno.errorcode[error.errno]
    answers = [ask() for _ in range({HOT})]
"""


def test_the_fast_path_hides_no_call_from_a_trace(box, platform):
    records = traced(box, *python(ASK), flags=["--trace=readlink", "--platform", platform])
    assert sum(record["arguments"][0] == '"/usr/missing"' for record in records) == HOT


def test_the_fast_path_hides_no_use_of_what_it_lends_a_thread(box):
    def count(rounds):
        return Counter(record["syscall"] for record in traced(box, *python(f"""
            import os, signal
            null = os.open("/dev/null", os.O_WRONLY)
            for _ in range({rounds}):
                file = os.open("/usr/bin/true", os.O_RDONLY)
                os.read(file, 8), os.lseek(file, 0, os.SEEK_CUR), os.close(file), os.write(null, b"x")
                signal.pthread_sigmask(signal.SIG_BLOCK, [])
        """), flags=[f"--trace={','.join(calls)}"]))

    calls = "read", "lseek", "close", "write", "rt_sigprocmask"
    assert count(HOT) - count(0) == dict.fromkeys(calls, HOT)


def test_the_fast_path_hides_no_call_from_an_injection(box):
    done = box.run(*python(ASK + "    print(answers[-1])"), flags=[f"--inject=readlink:error=EIO:when={HOT // 2}+"])
    assert done.stdout == "EIO\n"


def test_the_fast_path_hides_no_call_from_the_audit_log(box):
    (box.top / "outside").touch()
    box.run(*python(f"import os\nfor _ in range({HOT}): os.path.exists('{box.top}/outside')"),
            flags=["--audit", box.top / "audit"])
    assert (box.top / "audit").read_text().count(f'"target":"{box.top}/outside"') == HOT


def test_the_fast_path_hides_no_call_from_a_seccomp_profile(box):
    rule = {"names": ["access"], "action": "SCMP_ACT_ERRNO", "errnoRet": 5,
            "args": [{"index": 1, "value": 2, "op": "SCMP_CMP_EQ"}]}
    (box.top / "profile").write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    done = box.run(*python(f"""
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        for mode in [0] * {HOT} + [2]:
            libc.access(b"/usr/missing", mode)
        print(ctypes.get_errno())
    """), flags=["--security-opt", f"seccomp={box.top}/profile"])
    assert done.stdout == "5\n"
