"""What a guest can reach of the host's kernel, and what is left when one of our processes dies."""

import base64
import json
import mmap
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import REPOSITORY
from host_processes import children, descendants, is_alive, sentry_of, status, thread_states, until

GUESTS = Path(__file__).parent / "guests"
NUMBERS, PATTERNS, RETURNED = 512, 3, 2
BYPASS_SECCOMP = {335, 336}  # uretprobe and uprobe, which do nothing outside a probe's trampoline
NATIVE = {"mmap": 9, "mprotect": 10, "munmap": 11, "brk": 12, "sched_yield": 24, "mremap": 25, "madvise": 28,
          "nanosleep": 35, "arch_prctl": 158, "futex": 202, "restart_syscall": 219, "clock_gettime": 228,
          "clock_getres": 229, "clock_nanosleep": 230, "pread64": 17}


def build(box, name):
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-pthread", f"-I{REPOSITORY}", GUESTS / f"{name}.c", "-o", box.work / name],
                   check=True)
    return f"./{name}"


def test_with_the_sentry_frozen_only_the_native_calls_return(box, platform):
    path = box.top / "board"
    path.write_bytes(bytes(4 + PATTERNS * NUMBERS))
    run = box.start("run", "--rm", "--platform", platform, "-v", f"{path}:/board", "--", build(box, "every_call"),
                    "/board")
    assert run.stdout.readline() == "ready\n"
    sentry = sentry_of(run)
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as board:
        until(lambda: board[0] == 1)
        os.kill(sentry, signal.SIGSTOP)
        try:
            until(lambda: "T" in thread_states(sentry))
            board[0] = 2
            until(lambda: all(board[4:]))
            until(lambda: not any(thread_states(guest) & {"R", "D"} for guest in children(sentry)))
            returned = {index % NUMBERS for index, progress in enumerate(board[4:]) if progress == RETURNED}
        finally:
            os.kill(sentry, signal.SIGKILL)

    assert len(returned) <= 20
    assert returned - BYPASS_SECCOMP == set(NATIVE.values())
    assert set(json.loads(box.cli("surface", "--json").stdout)["guest"]) == set(NATIVE)


def test_other_entries_and_unknown_numbers_give_enosys_and_vsyscall_works(box, platform):
    done = box.run(build(box, "other_entries"), flags=["--rm", "--quiet", "--platform", platform])
    assert (done.returncode, done.stdout) == (0, "-38 -38 -38 1\n")


def test_a_guest_that_overwrites_the_stub_only_ends_itself(box, platform):
    script = f"{build(box, 'tamper')} {box.top}/escaped; echo $?"
    done = box.run("sh", "-c", script, flags=["--rm", "--quiet", "--platform", platform])
    assert done.stdout == "137\n"
    assert not (box.top / "escaped").exists()


@pytest.mark.parametrize("name", ["agentsentry", "agentsentry-oci"])
def test_the_programs_are_hardened(name):
    path = Path(os.environ.get("AGENTSENTRY", REPOSITORY / "build/agentsentry")).with_name(name)
    facts = subprocess.check_output(["readelf", "-W", "--segments", "--dynamic", "--dyn-syms", path], text=True)
    for wanted in r"Flags:.* PIE", r"Flags:.* NOW", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail", r"printf_chk":
        assert re.search(wanted, facts), wanted


def idle_sandbox(box, *flags):
    run = box.start("run", "--rm", *flags, "--", "sh", "-c", "setsid sleep 100 & sleep 100 & echo ready; wait")
    assert run.stdout.readline() == "ready\n"
    return run


def test_every_process_of_ours_is_filtered_and_powerless(box):
    run = idle_sandbox(box)
    for pid in descendants(run.pid):
        fields = status(f"/proc/{pid}")
        assert (fields["Seccomp"], fields["NoNewPrivs"], int(fields["CapEff"], 16)) == ("2", "1", 0), fields["Name"]


@pytest.mark.parametrize("namespaces", [True, False])
@pytest.mark.parametrize("victim", ["launcher", "sentry", "gofer"])
def test_killing_any_of_our_processes_ends_every_guest(box, victim, namespaces):
    if not namespaces:
        box.prefix = "bwrap --dev-bind / / --unshare-user --disable-userns".split()
    outermost = idle_sandbox(box).pid
    everyone = [outermost, *descendants(outermost)]
    sentry = next(pid for pid in everyone if status(f"/proc/{pid}")["Name"] == "agentsentry-krn")
    launcher = int(status(f"/proc/{sentry}")["PPid"])
    gofer = next(pid for pid in children(launcher) if pid != sentry)

    os.kill({"launcher": launcher, "sentry": sentry, "gofer": gofer}[victim], signal.SIGKILL)
    until(lambda: not any(is_alive(pid) for pid in everyone))


def test_nothing_outlives_the_command(box, platform):
    run = box.start("run", "--rm", "--platform", platform, "--", "sh", "-c",
                    "(setsid sh -c 'trap \"\" TERM HUP; sleep 100' &); echo ready; read line", stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    everyone = descendants(run.pid)
    run.communicate("\n")
    assert run.returncode == 0
    until(lambda: not any(is_alive(pid) for pid in everyone))


def test_a_crash_prints_a_backtrace_and_ends_every_guest(box):
    run = idle_sandbox(box)
    everyone = descendants(run.pid)
    os.kill(sentry_of(run), signal.SIGSEGV)
    errors = run.communicate()[1]
    assert run.returncode == 125
    assert "the sentry crashed: SIGSEGV" in errors and "loop_run" in errors
    until(lambda: not any(is_alive(pid) for pid in everyone))


@pytest.mark.parametrize("key, heading", [("guest", "A guest"), ("sentry", "The sentry"),
                                          ("file_gofer", "The file gofer"), ("net_gofer", "The net gofer")])
def test_the_docs_give_a_reason_for_each_host_call(box, key, heading):
    def section(title):
        count, text = re.search(rf"^### {title}: (\d+)$(.*?)^##", page, re.MULTILINE | re.DOTALL).groups()
        return int(count), set(re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))))

    page = (REPOSITORY / "docs/security.md").read_text()
    allowed = set(json.loads(box.cli("surface", "--json").stdout)[key])
    count, listed = section(heading)
    if key != "guest":
        listed |= section("Each of our confined processes")[1]
    assert (count, listed) == (len(allowed), allowed)


def memory_of(pid):
    """All that a process could have written, and the descriptions of those mappings."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            try:
                if line.split()[1].startswith("rw"):
                    yield range(start, end), line, os.pread(memory.fileno(), end - start, start)
            except OSError:
                # The process runs on, and may have unmapped it meanwhile.
                assert line not in Path(f"/proc/{pid}/maps").read_text()


def test_no_confined_process_has_anything_of_the_launchers(root_box):
    root_box.env.update(TOKEN="marker-of-environment", HTTPS_PROXY="http://marker:secret@127.0.0.1:9")
    run = idle_sandbox(root_box, "--allow-net=granted.test", "--hide=marker-of-hiding", "--env=marker_of_flags")
    markers = {b"marker-of-environment", b"marker_of_flags", b"marker-of-hiding", base64.b64encode(b"marker:secret")}
    launcher = list(memory_of(run.pid))
    places = [addresses for addresses, line, _ in launcher if line.endswith(("[heap]", "[stack]", root_box.program))]
    assert all(any(marker in content for *_, content in launcher) for marker in markers if marker.startswith(b"marker"))

    found = {}
    for pid, name in children(run.pid).items():
        content = b"".join(content for *_, content in memory_of(pid))
        found[name] = {marker for marker in markers if marker in content}
        assert Path(f"/proc/{pid}/environ").read_bytes() == b""
        assert not [word for word in set(memoryview(content).cast("Q")) if any(word in place for place in places)], name
    assert found == {"agentsentry-krn": set(), "agentsentry-fs": {b"marker-of-hiding"},
                     "agentsentry-net": {base64.b64encode(b"marker:secret")}}


def test_a_sandbox_starts_although_the_program_has_been_deleted(box):
    script = 'cp "$0" ../home/copy; exec 9<../home/copy; rm ../home/copy; exec /proc/self/fd/9 run --rm -- echo started'
    assert box.host("sh", "-c", script, box.program).stdout == "started\n"


def test_nothing_that_a_guest_asks_of_a_volume_breaks_the_gofers_protocol(box):
    script = """if True:
        import os
        calls = (os.stat, os.mkdir, os.rmdir, os.unlink, os.mkfifo, os.listxattr, lambda name: os.open(name, 3),
                 lambda name: os.open(name, os.O_CREAT | 3), lambda name: os.open(name, os.O_TMPFILE | 3),
                 lambda name: os.symlink(name, "link"), lambda name: os.unlink("link"),
                 lambda name: os.symlink("file", name), lambda name: os.link("file", name),
                 lambda name: os.link(name, "other"), lambda name: os.rename("other", name),
                 lambda name: os.rename(name, "other"), lambda name: os.setxattr("file", "user." + name, bytes(65536)),
                 lambda name: os.getxattr("file", "user." + name), lambda name: os.removexattr("file", "user." + name))
        os.mkdir("folder")
        long_names = ["x" * length for length in (250, 255, 256, 4095, 4096)]
        for name in "", ".", "..", "/", "folder/.", "folder/..", "folder/", "file", *long_names:
            for call in calls:
                open("file", "a").close()
                try:
                    call(name)
                except OSError:
                    pass
        print("done")"""
    result = box.run("python3", "-c", script, flags=["--quiet", "--workspace-mode", "write"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")
