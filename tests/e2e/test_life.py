"""Sandboxes in the background: starting, looking at, steering and ending them."""

import json
import os
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from host_processes import descendants, is_alive, until
from test_terminal import User


def listed(box, name):
    return next((entry for entry in json.loads(box.cli("ls", "--json").stdout) if entry["name"] == name), None)


def logs(box, name):
    return box.cli("logs", name).stdout


def fetch(address):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/page").read()
    except OSError:
        return None


@pytest.fixture
def user(box):
    user = User(box)
    user.type(f"alias a={box.program}\n", "host>")
    yield user
    os.close(user.slave)


def test_a_dev_server_outlives_its_terminal(box, user):
    (box.work / "page").write_text("hello")
    (box.home / "notes").write_text("private")
    box.detached.append("dev")
    user.type("a run -d --name dev -p 0:3000 -- python3 -u -m http.server 3000; echo status=$?\n", "status=0")
    os.close(user.master)
    user.shell.wait(timeout=30)

    mapping = box.cli("port", "dev").stdout
    address = mapping.removeprefix("3000/tcp -> ").strip()
    assert address.startswith("127.0.0.1:") and box.cli("port", "dev", "3000").stdout == f"{address}\n"
    assert until(lambda: fetch(address)) == b"hello"

    watcher = box.start("watch", "dev")
    assert "watching dev" in watcher.stderr.readline()
    assert box.cli("exec", "dev", "--", "sh", "-c", "echo made >out; cat ~/notes").returncode == 1
    assert f"denied: cat tried to open {box.home}/notes" in watcher.stdout.readline()

    stats = json.loads(box.cli("stats", "--json", "dev").stdout)
    assert stats["version"] == 1 and stats["tasks"] >= 1 and stats["net_bytes_out"] > len("hello")
    assert min(stats[key] for key in ("cpu_seconds", "memory_bytes", "disk_bytes", "net_bytes_in")) > 0

    assert box.cli("pause", "dev").stdout == "dev\n" and listed(box, "dev")["state"] == "paused"
    assert "is paused" in box.cli("exec", "dev", "--", "true").stderr
    assert box.cli("unpause", "dev").returncode == 0 and fetch(address) == b"hello"

    assert box.cli("stop", "dev").stdout == "dev\n" and watcher.wait(timeout=30) == 0
    assert box.cli("apply").returncode == 0 and (box.work / "out").read_text() == "made\n"
    assert box.cli("wait", "dev").stdout == "143\n" and listed(box, "dev")["exit_code"] == 143
    shown = box.cli("logs", "dev")
    assert "Serving HTTP" in shown.stdout and "GET /page" in shown.stderr and "changes held" in shown.stderr


@pytest.mark.parametrize("flags, command, status, words", [
    ([], "no-such-program", 127, "command not found"),
    ([], "/etc", 126, "cannot execute"),
    (["-w", "/nowhere"], "true", 125, "cannot start in /nowhere"),
    (["-v", "/nowhere:/in"], "true", 125, "/nowhere"),
])
def test_a_start_that_fails_says_why_and_leaves_nothing(box, flags, command, status, words):
    done = box.run(command, flags=["-d", *flags])
    assert (done.returncode, done.stdout) == (status, "") and words in done.stderr
    assert box.cli("ls").stdout == ""


def test_it_keeps_none_of_the_callers_descriptors(box):
    reader, writer = os.pipe()
    box.detach(pass_fds=[writer])
    os.close(writer)
    with os.fdopen(reader) as pipe:
        assert pipe.read() == ""


def test_each_run_keeps_its_own_log_and_status_until_it_is_discarded(box):
    names = []
    for number in 3, 4:
        names.append(box.detach("sh", "-c", f"printf 'out{number}\\0\\033]52;\\n'; echo err >&2; exit {number}"))
        assert box.cli("wait", names[-1]).stdout == f"{number}\n"
    assert box.sh("echo plain") == "plain\n"
    assert box.cli("wait", *names).stdout == "3\n4\n"
    assert f"ended with status 3; see its output with `agentsentry logs {names[0]}`" in box.cli("port", names[0]).stderr
    shown = box.cli("logs", names[0])
    assert (shown.stdout, shown.stderr) == ("out3\0\033]52;\n", "err\n")
    for name in names:
        box.cli("discard", name)
    assert not list(box.state.glob("agentsentry/sandboxes/*"))


def test_it_goes_on_from_held_changes_and_its_log_outlasts_apply(box):
    box.sh("echo held >file")
    name = box.detach("cat", "file")
    box.cli("wait", name)
    assert box.cli("apply").returncode == 0 and logs(box, name) == "held\n"
    (box.work / "file").write_text("newer\n")
    assert box.sh("cat file") == "newer\n"


def test_rm_leaves_nothing_but_tells_whoever_waits(box):
    name = box.detach("sh", "-c", "touch made; read line; exit 5", flags=["--rm", "-i"])
    watcher = box.start("watch", name)
    watcher.stderr.readline()
    assert box.cli("attach", name, input="go\n").returncode == 5
    assert watcher.wait(timeout=30) == 0 and box.cli("ls").stdout == ""


def test_logs_follow_and_tail(box):
    name = box.detach("sh", "-c", "seq 5; read line; printf %s $line", flags=["-i"])
    until(lambda: "5" in logs(box, name))
    follower = box.start("logs", "-f", "--tail", "2", name)
    assert follower.stdout.readline() == "4\n"
    assert box.cli("attach", name, input="last\n").stdout == "last"
    assert follower.stdout.read() == "5\nlast" and follower.wait(timeout=30) == 0
    assert box.cli("logs", "-n", "2", name).stdout == "5\nlast" and box.cli("logs", "-n", "0", name).stdout == ""


def test_logs_are_bounded_and_keep_the_end(box):
    name = box.detach("seq", "6000000")
    box.cli("wait", name)
    kept = logs(box, name).split("\n")[1:-1]
    assert kept == [str(number) for number in range(6000001 - len(kept), 6000001)] and len(kept) > 1000000
    assert sum(path.stat().st_size for path in box.state.rglob("*")) < 17 << 20


def test_a_log_is_filtered_for_a_terminal(box, user):
    name = box.detach("printf", "\\033[31mred\\033]52;c;aGk=\\007\\033[6n-end\\n")
    box.cli("wait", name)
    shown = user.type(f"a logs {name}\n", "-end", "host>")
    assert "\033[31mred" in shown and "]52" not in shown and "[6n" not in shown


def test_attach_lends_a_terminal_and_leaves_it_running(box, user):
    name = box.detach("bash", "--norc", flags=["-it", "-e", "PS1=guest>"])
    user.type(f"a attach {name}\n", "Ctrl-P Ctrl-Q")
    user.type("until [ \"$(stty size)\" != '24 80' ]; do :; done; stty size; kept=$((6*7))\r", "30 90", "guest>")
    user.type("\x10\x11", "host>")
    assert user.has_its_mode() and listed(box, name)["running"]
    user.type(f"a attach {name}; echo status=$?\n", "Ctrl-P Ctrl-Q")
    user.type("exit $kept\r", "status=42")


def test_attach_passes_on_a_signal_but_not_a_hang_up(box):
    name = box.detach("sh", "-c", "while echo tick; do sleep .05; done")
    for number, status in (signal.SIGHUP, 0), (signal.SIGTERM, 143):
        attached = box.start("attach", name)
        assert attached.stdout.readline() == "tick\n"
        attached.send_signal(number)
        assert attached.wait(timeout=30) == status


def test_stop_asks_first_even_if_paused_and_then_kills(box):
    wait = "echo up; while :; do sleep .05; done"
    polite = box.detach("sh", "-c", f"trap 'exit 7' TERM; {wait}")
    deaf = box.detach("sh", "-c", f"trap '' TERM; {wait}")
    idle = box.detach()
    until(lambda: logs(box, polite) and logs(box, deaf))
    box.cli("pause", polite)
    assert box.cli("stop", "-t", "600", polite, idle).returncode == 0
    assert box.cli("stop", "-t", "0.1", "no-such", deaf, polite).stdout == f"{deaf}\n{polite}\n"
    assert box.cli("wait", polite, deaf, idle).stdout == "7\n137\n0\n"


def test_stop_gives_detached_commands_their_grace(box):
    name = box.detach()
    script = "trap 'echo saved >file; exit' TERM; touch /tmp/up; while :; do sleep .05; done"
    assert box.cli("exec", "-d", name, "--", "sh", "-c", script).returncode == 0
    until(lambda: box.cli("exec", name, "--", "test", "-e", "/tmp/up").returncode == 0)
    assert box.cli("exec", "-d", name, "--", "no-such-program").returncode == 127
    box.cli("stop", "-t", "600", name)
    assert "+saved" in box.cli("diff").stdout


def test_a_run_in_the_foreground_can_be_stopped_but_has_no_log(box):
    run = box.start("run", "--name", "front", "--", "sh", "-c", "echo up; exec sleep 600")
    assert run.stdout.readline() == "up\n"
    assert "-d" in box.cli("logs", "front").stderr and "-d" in box.cli("attach", "front").stderr
    assert box.cli("stop", "front").returncode == 0 and run.wait(timeout=30) == 143


def test_pause_holds_every_guest(box, folder_for_ticks):
    name = box.detach("sh", "-c", "for i in 1 2; do while :; do echo >>/ticks/file; done & done; wait",
                      flags=["-v", f"{folder_for_ticks}:/ticks"])
    ticks = folder_for_ticks / "file"
    until(ticks.exists)
    box.cli("pause", name)
    size = ticks.stat().st_size
    assert "is paused" in box.cli("pause", name).stderr and box.cli("stats", name).returncode == 0
    assert ticks.stat().st_size == size
    box.cli("resume", name)
    until(lambda: ticks.stat().st_size > size)


@pytest.fixture
def folder_for_ticks(box):
    (box.top / "ticks").mkdir()
    return box.top / "ticks"


def test_a_killed_launcher_takes_its_guests_and_is_listed_truly(box):
    name = box.detach("sh", "-c", "echo kept >file; sync; echo up; sleep 600")
    until(lambda: logs(box, name))
    launcher = listed(box, name)["pid"]
    others = descendants(launcher)
    waiter, follower = box.start("wait", name), box.start("logs", "-f", name)
    os.kill(launcher, signal.SIGKILL)
    until(lambda: not any(map(is_alive, others)))
    assert waiter.communicate(timeout=30)[0] == "137\n" and follower.communicate(timeout=30)[0] == "up\n"
    entry = listed(box, name)
    assert (entry["running"], entry["state"], entry["changes"]) == (False, "killed", 1)
    assert box.sh("cat file") == "kept\n" and listed(box, name)["state"] == "idle"


def test_memory_kills_only_the_command_that_took_it(box):
    name = box.detach("sleep", "600", flags=["--memory", "64m"])
    done = box.cli("exec", "--result", box.top / "result", name, "--", "python3", "-c", "b'x' * (1 << 30)")
    result = json.loads((box.top / "result").read_text())
    assert done.returncode == 137 and "out of memory" in done.stderr
    assert (result["reason"], result["limits"]) == ("memory", ["memory"])
    other = box.cli("exec", name, "--", "pgrep", "-c", "sleep")
    assert (other.stdout, other.stderr) == ("1\n", "")


def test_watch_gives_the_audit_logs_lines(box):
    audit = box.top / "audit"
    name = box.detach(flags=["--audit", audit, "--pids-limit", "4", "--decoy", "~/.aws/credentials"])
    watcher = box.start("watch", "--json", name)
    watcher.stderr.readline()
    box.cli("exec", name, "--", "sh", "-c",
            "cat ~/.aws/credentials; getent hosts example.invalid; yes | cat | cat | cat | cat | head")
    box.cli("stop", name)
    seen = [json.loads(line) | {"time": 0} for line in watcher.stdout]
    logged = [json.loads(line) | {"time": 0} for line in audit.read_text().splitlines()]
    assert {"denied", "finding", "limit"} <= {entry["event"] for entry in seen}
    assert all(entry in logged for entry in seen)


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.long)])
def test_many_start_answer_and_stop_with_nothing_left(box, count):
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda _: box.detach(flags=["--rm"]), range(count)))
        assert len(set(names)) == count
        assert list(pool.map(lambda name: box.cli("exec", name, "--", "echo", name).stdout.strip(), names)) == names
    launchers = [entry["pid"] for entry in json.loads(box.cli("ls", "--json").stdout)]
    family = subprocess.run(["pgrep", "-P", ",".join(map(str, launchers))], capture_output=True, text=True).stdout
    assert box.cli("stop", *names).stdout.split() == names
    until(lambda: not any(map(is_alive, [*launchers, *family.split()])))
    assert not list(box.state.glob("agentsentry/sandboxes/*")) and not list(box.state.glob("agentsentry/sandboxes/.*"))


def test_a_run_in_the_foreground_says_which_free_port_it_took(box):
    (box.work / "page").write_text("hello")
    run = box.start("run", "-p", "0:3000", "--", "python3", "-u", "-m", "http.server", "3000",
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    before, _, address = run.stderr.readline().strip().partition(" -> ")
    assert before == "agentsentry: 3000/tcp" and "Serving" in run.stdout.readline()
    assert fetch(address) == b"hello"


def test_stop_gives_other_commands_their_grace_after_the_main_one_has_ended(box):
    name = box.detach("sleep", "999")
    script = "trap 'sleep 0.5; echo >saved; exit' TERM; echo ready; while :; do sleep 0.05; done"
    other = box.start("exec", name, "--", "sh", "-c", script, stdout=subprocess.PIPE)
    assert other.stdout.readline() == "ready\n"
    assert box.cli("stop", "-t", "600", name).returncode == 0
    assert other.wait(60) == 0 and box.cli("wait", name).stdout == "143\n"
    assert "saved" in box.cli("diff", "--stat").stdout and "idle (143)" in box.cli("ls").stdout


def test_a_suspended_run_says_so_and_can_be_stopped(box):
    run = box.start("run", "--name", "fg", "--", "sh", "-c", "echo ready; exec sleep 999", stdout=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    assert listed(box, "fg")["state"] == "paused" and box.cli("ls", "-q").stdout == "fg\n"
    for arguments in ("port", "fg"), ("exec", "fg", "true"), ("cp", "fg:a", "b"):
        done = box.cli(*arguments)
        assert done.returncode == 125 and "is suspended" in done.stderr
    assert box.cli("stop", "--timeout", "600", "fg").returncode == 0 and run.wait(60) == 143


def test_following_a_quiet_log_ends_with_its_reader(box):
    name = box.detach("sh", "-c", "echo listening; exec sleep 999")
    follower = box.start("logs", "-f", name, stdout=subprocess.PIPE)
    assert follower.stdout.readline() == "listening\n"
    follower.stdout.close()
    assert follower.wait(60) == 0


def test_the_log_tells_of_detached_commands_that_a_limit_killed(box):
    name = box.detach(flags=["--memory", "100m"])
    box.cli("exec", "-d", "--timeout", "0.1", name, "sleep", "999")
    box.cli("exec", "-d", name, "python3", "-c", "import time; held = b'x' * (300 << 20); time.sleep(999)")
    for line in "sleep, which `exec -d` started, timed out", "python3, which `exec -d` started, ran out", "--memory":
        until(lambda: line in box.cli("logs", name).stderr)


def test_exec_says_that_the_workspace_was_replaced(box):
    name = box.detach()
    assert box.cli("exec", name, "true").stderr == ""
    box.work.rename(box.top / "moved")
    box.work.mkdir()
    assert "moved or replaced" in box.cli("exec", name, "true").stderr


def test_a_sandbox_that_never_started_is_not_listed(box):
    address = box.cli("port", box.detach(flags=["-p", "0:80"]), "80").stdout.strip()
    assert box.cli("run", "-d", "--name", "two", "-p", f"{address}:80").returncode == 125
    assert listed(box, "two") is None


@pytest.mark.parametrize("habit, ours", [("rm", "discard"), ("top", "exec"), ("kill", "stop -t 0")])
def test_a_habit_from_docker_gets_the_right_command(box, habit, ours):
    assert f"`agentsentry {ours} NAME" in box.cli(habit, "dev").stderr
