"""More commands in a running sandbox, and runs side by side."""

import json
import os
import signal
import subprocess

import pytest
from host_processes import until


@pytest.fixture
def running(box):
    run = box.start("run", "--name", "dev", "-e", "SHARED=yes", "--", "sh", "-c", "echo up >/tmp/mark; echo ready; cat",
                    stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    return run


def test_exec_shares_files_processes_and_variables(box, running):
    done = box.cli("exec", "-e", "OWN=1", "dev", "-w", "/tmp", "--", "sh", "-c",
                   'cat mark -; pgrep -cx sh; echo "$SHARED $OWN"; exit 4', input="typed\n")
    assert (done.returncode, done.stdout) == (4, "up\ntyped\n2\nyes 1\n")
    assert box.cli("exec", "dev", "no-such-program").returncode == 127


def test_exec_sees_an_edit_that_the_host_just_made(box, running):
    for text in "one", "two":
        (box.work / "file").write_text(text)
        assert box.cli("exec", "dev", "--", "cat", "file").stdout == text


def test_exec_cannot_widen_the_policy(box, running):
    done = box.cli("exec", "-v", "/:/host", "dev", "--", "true")
    assert done.returncode == 125 and "fixed when a sandbox starts" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_goes_with_its_stand_in(box, running, number):
    stand_in = box.start("exec", "dev", "--", "sh", "-c", "echo ready; exec sleep 600")
    assert stand_in.stdout.readline() == "ready\n"
    stand_in.send_signal(number)
    assert stand_in.communicate(timeout=30)[0] == "" and running.poll() is None


def test_the_end_of_the_run_ends_what_exec_started(box, running):
    stand_in = box.start("exec", "dev", "--", "sh", "-c", "echo ready; sleep 600")
    assert stand_in.stdout.readline() == "ready\n"
    running.communicate(timeout=30)
    assert (running.returncode, stand_in.wait(timeout=30)) == (0, 137)
    assert "is not running" in box.cli("exec", "dev", "--", "true").stderr


def test_a_name_runs_once_at_a_time(box, running):
    done = box.run("true", flags=["--name", "dev"])
    assert done.returncode == 125 and "agentsentry exec dev" in done.stderr


def test_a_second_run_in_a_workspace_shares_its_sandbox(box):
    first = box.start("run", "--", "sh", "-c", "touch first; echo ready; cat", stdin=subprocess.PIPE)
    assert first.stdout.readline() == "ready\n"
    assert box.sh("touch second; ls") == "second\n"
    first.communicate(timeout=30)
    assert box.sh("ls") == "first\nsecond\n" and len(list(box.state.glob("agentsentry/sandboxes/*"))) == 1


def test_many_runs_at_once_all_work_and_leave_nothing(box):
    runs = [box.start("run", "--", "echo", number) for number in range(20)]
    assert [run.communicate(timeout=60) for run in runs] == [(f"{number}\n", "") for number in range(20)]
    assert not list(box.state.glob("agentsentry/sandboxes/*"))


def test_exec_is_told_of_its_own_refusals_and_no_others(box, running):
    for name in "mine", "theirs":
        (box.home / name).write_text("private")
    other = box.start("exec", "dev", "--", "sh", "-c", "while :; do cat ~/theirs; echo tried; sleep .01; done",
                      stderr=subprocess.DEVNULL)
    assert other.stdout.readline() == "tried\n"
    for _ in range(2):
        told = box.cli("exec", "dev", "--", "sh", "-c", "sleep .1; cat ~/mine").stderr
        assert told.count("agentsentry: denied") == 1 and "theirs" not in told
    assert "agentsentry" not in box.cli("exec", "-q", "dev", "--", "sh", "-c", "cat ~/mine 2>&-").stderr


def test_exec_times_out_alone_and_writes_a_result(box, running):
    done = box.cli("exec", "--timeout", "1", "--result", box.top / "result", "dev", "--", "sh", "-c",
                   "touch made; setsid sleep 600 & sleep 600")
    result = json.loads((box.top / "result").read_text())
    assert done.returncode == 124 and "timed out after 1" in done.stderr
    assert (result["name"], result["reason"], result["limits"]) == ("dev", "timeout", ["timeout"])
    assert result["changes"] == [{"path": "made", "kind": "added"}]
    until(lambda: box.cli("exec", "dev", "--", "pgrep", "sleep").returncode == 1)

    box.cli("exec", "--result", box.top / "result", "no-such", "--", "true")
    failed = json.loads((box.top / "result").read_text())
    assert failed.keys() == result.keys() and (failed["exit_code"], failed["reason"]) == (125, "error")


def test_exec_runs_as_another_user(box, running):
    assert box.cli("exec", "-u", "root", "dev", "--", "sh", "-c", "id -u; id -G; touch /etc/made").stdout == "0\n0\n"
    done = box.cli("exec", "-u", "7:8", "dev", "--", "sh", "-c", "id -u; id -G; ls /etc/made")
    assert done.stdout == "7\n8\n/etc/made\n"
    assert "bad -u nobody-at-all" in box.cli("exec", "-u", "nobody-at-all", "dev", "--", "true").stderr


def test_exec_takes_the_longest_command_line_and_any_bytes(box, running):
    words = [os.fsdecode(b"\xff" * 100000)] * 10
    done = box.cli("exec", "dev", "--", "sh", "-c", 'printf %s "$@" | tr -cd "\\377" | wc -c', "sh", *words)
    assert done.stdout == "1000000\n"
