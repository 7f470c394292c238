"""The command line: flags, exit statuses, streams, signals, and the commands that only print."""

import json
import os
import signal
import subprocess

import pytest


def one_line(done):
    assert done.stdout == ""
    assert done.stderr.startswith("agentsentry: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143), ("exit 125", 125)])
def test_the_status_is_the_commands_and_we_say_nothing(box, script, status):
    done = box.run("sh", "-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


@pytest.mark.parametrize("command, status, words", [
    ("no-such-program", 127, "command not found"), ("./missing", 127, "not found"), ("make test", 127, "sh -c"),
    ("./plain", 126, "permission denied"), ("/usr", 126, "cannot execute"),
])
def test_a_command_that_cannot_start_is_explained(box, command, status, words):
    (box.work / "plain").write_text("data")
    done = box.run(command, flags=["--quiet"])
    assert done.returncode == status and words in one_line(done)


def test_a_script_without_an_interpreter_line_goes_to_the_shell(box):
    (box.work / "script").write_text('echo "$1"')
    (box.work / "script").chmod(0o755)
    assert box.run("./script", "a b").stdout == "a b\n"


@pytest.mark.parametrize("flags, words", [
    (["--memroy", "1g"], "did you mean --memory?"), (["-name", "x"], "did you mean --name?"),
    (["-x"], "unknown flag -x"),
    (["--memory"], "needs a value"), (["--memory", "lots"], "like 512m"), (["--timeout=soon"], "like 90"),
    (["--workspace-mode", "rw"], "hold|write|read|none"), (["--rm=maybe"], "true or false"),
    (["-v", "/no/such:/in"], "no such file"), (["-v", "/usr:in"], "absolute"),
    (["-v", "/usr:/in:rx"], ":ro, :rw or :hold"),
    (["-v", "/dev/zero:/in"], "regular file"), (["--tmpfs", "/t:big"], "size="), (["--name", "../x"], "letters"),
    (["-u", "no-such-user"], "give a number"), (["-w", "/no/such"], "-w"),
    (["--workspace", "/no/such"], "no such file"),
    (["--rootfs", "/etc/passwd"], "not a folder"), (["--ulimit", "nofile=9:1"], "soft limit"),
    (["--cap-drop", "CHWON"], "did you mean CHOWN?"), (["--platform", "kvm"], "notify|ptrace"),
    (["--memory", "512"], "no unit is bytes"), (["--shm-size", "1g"], "--tmpfs /dev/shm"),
    (["--net=bridge"], "none or host"),
    (["--allow-net", "a.test,b.test"], "repeat the flag"), (["--allow-net", "bücher.test"], "xn--"),
    (["--audit", "log", "--result", "./log"], "two flags name"),
    (["--audit", "/no/such/log"], "cannot write --audit"), (["--hostname", "\x1b[2J"], "\\x1b[2J"),
])
def test_a_bad_flag_gets_one_line_and_nothing_runs(box, flags, words):
    done = box.run("echo", "ran", flags=flags)
    assert done.returncode == 125 and words in one_line(done)
    assert not list(box.state.glob("agentsentry/sandboxes/*"))


@pytest.mark.parametrize("arguments, words", [
    (["run"], "no command"), (["rnu"], "did you mean run?"), (["python3"], "run -- python3"),
    (["exec", "x"], "NAME --"),
    (["exec", "x", "--", "true"], "no sandbox is named x"), (["doctor", "-v"], "unknown flag -v"), (["report"], "FILE"),
])
def test_a_bad_command_line_names_the_cure(box, arguments, words):
    done = box.cli(*arguments)
    assert done.returncode == 125 and words in one_line(done)


def test_flags_are_read_as_docker_reads_them(box):
    done = box.cli("run", "-iq", "-eA=1", "-e=B=2", "--env", "C=3", "--env=D=a=b", "--rm=false", "-w/tmp",
                   "sh", "-c", 'echo "$A $B $C $D $PWD $1"', "sh", "--help")
    assert done.stdout == "1 2 3 a=b /tmp --help\n"


def test_streams_pass_byte_for_byte(box):
    data = bytes(range(256)) * 4096
    done = box.run("sh", "-c", "tee /dev/stderr", input=data, text=False)
    assert (done.stdout, done.stderr) == (data, data)


def test_arguments_may_be_larger_than_a_message(box):
    words = ["x" * 1000] * 500
    assert box.run("echo", *words).stdout == " ".join(words) + "\n"


def test_closed_standard_streams_do_no_harm(box):
    assert box.host("sh", "-c", '"$0" run -- sh -c "cat; echo out; exit 3" <&- >&- 2>&-', box.program).returncode == 3


def test_a_reader_sees_the_end_when_the_guest_closes_its_output(box):
    run = box.start("run", "--", "sh", "-c", "echo early; exec >&-; read line", stdin=subprocess.PIPE)
    assert run.stdout.read() == "early\n" and run.poll() is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_command(box, number):
    run = box.start("run", "--", "sh", "-c", f"trap 'exit 9' {number.value}; echo ready; sleep 60 & wait")
    assert run.stdout.readline() == "ready\n"
    run.send_signal(number)
    assert run.wait(timeout=30) == 9


def test_a_timeout_ends_guests_that_ignore_signals_and_keeps_their_changes(box):
    script = "trap '' TERM HUP; echo kept >file; while :; do sleep 60; done"
    done = box.run("sh", "-c", script, flags=["--timeout", "2s"])
    assert done.returncode == 124 and "timed out after 2s" in done.stderr
    assert box.sh("cat file") == "kept\n"


def test_help_covers_every_command_and_setting(box):
    overview = box.cli("--help").stdout
    for command in "run", "exec", "ls", "diff", "apply", "discard", "report", "mcp", "doctor", "syscalls", "surface":
        assert f"\n  {command} " in overview
        assert box.cli("help", command).stdout == box.cli(command, "--help").stdout != ""
    flags = box.cli("run", "--rm", "--help").stdout
    for key in json.loads(box.cli("schema").stdout)["properties"].keys() - {"$schema", "version", "comment", "refused"}:
        assert f"--{key.replace('_', '-')}" in flags
    assert box.cli("--version").stdout.startswith("agentsentry ")


def test_output_that_cannot_be_written_is_an_error(box):
    with open("/dev/full", "w") as full:
        for arguments in ["--help"], ["syscalls", "--json"]:
            done = box.cli(*arguments, stdout=full)
            assert done.returncode == 125 and "no space left" in done.stderr


def test_syscalls_admits_every_gap(box):
    rows = {row["name"]: row for row in json.loads(box.cli("syscalls", "--json").stdout)}
    assert rows["read"]["support"] == "full" and rows["bpf"]["support"] == "refused"
    assert all(row["note"] for row in rows.values() if row["support"] in ("partial", "refused"))
    assert f"{sum(row['support'] == 'full' for row in rows.values())} full" in box.cli("syscalls").stdout


def test_surface_lists_each_filter(box):
    surface = json.loads(box.cli("surface", "--json").stdout)
    assert list(surface) == ["guest", "sentry", "through_guest", "file_gofer", "net_gofer"]
    assert "futex" in surface["guest"] and len(surface["guest"]) <= 20
    assert len(surface["sentry"]) <= 60 and len(surface["file_gofer"]) <= 45
    assert not {"open", "openat", "socket", "execve"} & {*surface["guest"], *surface["sentry"]}
    assert "connect" in surface["net_gofer"] and "connect" not in surface["file_gofer"] + surface["through_guest"]


def test_doctor_says_what_a_missing_layer_means(box):
    done = box.cli("doctor")
    assert done.returncode == 0 and "Sandboxes can run here." in done.stdout
    box.prefix = "bwrap --dev-bind / / --unshare-user --disable-userns".split()
    if box.host(*box.prefix, "true").returncode:
        pytest.skip("bubblewrap cannot make a user namespace here")
    rows = [line.split()[:4] for line in box.cli("doctor").stdout.splitlines()]
    assert ["no", "namespaces", "a", "subverted"] in rows


def test_a_run_that_holds_nothing_needs_no_state_folder(box):
    nowhere = {"XDG_STATE_HOME": os.devnull}
    assert box.sh("touch file; ls", flags=["--rm"], env=nowhere) == "file\n"
    done = box.run("true", env=nowhere)
    assert done.returncode == 125 and "XDG_STATE_HOME" in one_line(done)


def test_a_stack_has_room_to_grow_wherever_chance_puts_it(box):
    lines = box.sh(r"for i in $(seq 100); do grep -B1 '\[stack\]' /proc/self/maps; done").splitlines()
    ranges = [[int(address, 16) for address in line.split()[0].split("-")] for line in lines]
    assert len(ranges) == 200
    assert min(stack[0] - beneath[1] for beneath, stack in zip(ranges[::2], ranges[1::2])) >= 1 << 30
