"""Explanations of refusals, --result, --audit and `report`."""

import json
import os
import resource
import shlex
import socket
import tempfile

import pytest

from conftest import REPOSITORY

FIXTURES = REPOSITORY / "tests/e2e/fixtures/records-v1"


def run_for_result(box, script, flags=(), **options):
    done = box.run("bash", "-c", script, flags=[*flags, "--result", box.top / "result.json"], **options)
    result = json.loads((box.top / "result.json").read_text())
    assert result["exit_code"] == done.returncode
    return done, result


def run_for_audit(box, script, flags=()):
    box.sh(script, flags=[*flags, "--audit", box.top / "audit.jsonl"])
    return [json.loads(line) for line in (box.top / "audit.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("script, flags, reason, status", [
    ("exit 3", [], "exited", 3), ("kill -9 $$", [], "signaled", 137),
    ("sleep 60", ["--timeout", "0.2"], "timeout", 124),
    ("yes", ["--output-limit", "1k"], "output", 137), ("true", ["-w", "/no/such"], "error", 125),
    ("head -c 300m /dev/zero | tail", ["--memory", "32m"], "memory", 137), ("true", ["-u", "no-such"], "error", 125),
])
def test_the_result_says_how_the_run_ended(box, script, flags, reason, status):
    result = run_for_result(box, script, flags)[1]
    assert (result["reason"], result["exit_code"], result["error"] is not None) == (reason, status, reason == "error")


@pytest.mark.parametrize("flags", [[], ["--rm"]])
def test_the_result_keeps_the_shape_of_version_1(box, flags):
    (box.work / "old").write_text("old")
    (box.work / "edited").write_text("old")
    (box.home / "notes").write_text("")
    result = run_for_result(box, "rm old; echo new | tee new >edited; cat ~/notes", flags)[1]
    kept = json.loads((FIXTURES / "result.json").read_text())
    assert {key: type(result[key]) for key in kept} == {key: type(value) for key, value in kept.items()}
    assert result["changes"] == kept["changes"] and result["denials"][0].keys() >= kept["denials"][0].keys()
    assert result["wall_seconds"] > 0 and result["cpu_seconds"] > 0 and result["peak_memory_bytes"] > 0


@pytest.mark.parametrize("script, flags, rule", [
    ("cat ~/'my notes'", [], "not-mounted"), ("cat ../home/'my notes'", [], "not-mounted"),
    ("(cd ..; cat outside/old)", [], "not-mounted"), ("cat link/old", [], "not-mounted"),
    ("mkdir ../outside/new", [], "not-mounted"), ("echo >~/../outside/new", [], "not-mounted"),
    ("cat ~/.ssh/key", [], "credential"),
    ("cat ~/.ssh/key", ["--workspace", "../home"], "credential"), ("cat .env", ["--hide", ".env"], "hide"),
    ("echo >file", ["--workspace-mode", "read"], "read-only"),
    ("echo >/in/file", ["-v", "../outside:/in:ro"], "read-only"),
    ("echo >/srv/file", ["--read-only", "-u", "0"], "read-only"),
    ("touch f; chown 5 f", ["-u", "0", "--cap-drop", "CHOWN"], "capability"),
])
def test_a_refusal_is_explained_once_and_its_hint_allows_it(box, script, flags, rule):
    for path in box.home / "my notes", box.home / ".ssh/key", box.work / ".env", box.top / "outside/old":
        path.parent.mkdir(exist_ok=True)
        path.write_text("text")
    (box.work / "link").symlink_to("../outside")
    done, result = run_for_result(box, f"{script}; {script}", ["--rm", *flags])
    [denial] = result["denials"]
    assert done.returncode != 0 and denial["rule"] == rule and denial["count"] >= 2
    [said] = [line for line in done.stderr.splitlines() if line.startswith("agentsentry: denied")]
    assert all(denial[key] in said for key in ("process", "target", "hint"))
    assert box.run("bash", "-c", script, flags=[*flags, *shlex.split(denial["hint"])]).returncode == 0


@pytest.mark.parametrize("script", [
    "cat /none/../", "echo >~/build/../out.log", "echo >~/notes/../out.log", "echo >~/.config/autostart/a",
    "echo >~/.bashrc", "echo >~/bin/ls", "echo >~/tools/ls", "echo >~/dotfiles/profile", "echo >~/dotfiles/new",
    "echo >~/other/.git/hooks/pre-commit", "ls ~/.cargo", "echo >~/.ssh/config", "ls ~/.config", "ls ~/alias",
])
def test_no_hint_grants_a_home_or_what_the_host_runs(box, script):
    for name in "notes", ".config/autostart", "bin", "tools", "dotfiles", "other/.git/hooks", ".ssh", ".cargo":
        (box.home / name).mkdir(parents=True)
    for name in ".bashrc", "dotfiles/profile", ".ssh/config":
        (box.home / name).write_text("")
    (box.home / ".profile").symlink_to("dotfiles/profile")
    (box.home / "alias").symlink_to(".")
    result = run_for_result(box, f"{script}; exit 1", env={"PYTHONPATH": f"{box.home}/tools"})[1]
    assert [denial["hint"] for denial in result["denials"] if denial["hint"]] == []


@pytest.mark.parametrize("script", [
    "cat {left}/lock; mkdir {left}; cat {left}/lock", "echo >{left}.lock; rm {left}.lock; cat {left}.lock",
    "mkdir {left}; echo >{left}/sub/file", "cat ~/.tool/cache; mkdir ~/.tool", "cat ~/unreadable", "env ~/plain",
    "echo >~/none/file", "cat ~/none/../plain",
])
def test_what_the_host_would_refuse_or_a_guest_makes_itself_is_no_refusal(box, script):
    (box.home / ".tool").mkdir()
    for name, mode in (".tool/cache", 0o644), ("unreadable", 0), ("plain", 0o644):
        (box.home / name).touch(mode)
    with tempfile.TemporaryDirectory(dir="/tmp") as left:
        os.chmod(left, 0o777)
        for name in "lock", "sub":
            os.mkdir(f"{left}/{name}")
        assert run_for_result(box, script.format(left=left) + "; exit 1")[1]["denials"] == []


def test_a_file_in_the_hosts_tmp_is_named_if_the_run_fails(box):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        os.chmod(file.name, 0o644)
        assert run_for_result(box, f"cat {file.name}; true")[1]["denials"] == []
        assert run_for_result(box, f"cat {file.name}")[1]["denials"][0]["hint"] == f"-v {file.name}:{file.name}:ro"


def test_a_refused_connection_names_the_grant(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        for host in "service.test", "localhost":
            script, flags = f"</dev/tcp/{host}/{port}", ["--add-host", "service.test:host-gateway"]
            hint = run_for_result(box, script, flags)[1]["denials"][0]["hint"]
            assert hint.startswith(f"--allow-net {host}")
            assert box.run("bash", "-c", script, flags=[*flags, *shlex.split(hint)]).returncode == 0


def test_an_unsupported_syscall_is_named_only_if_the_run_fails(box):
    call = "python3 -c 'import ctypes; ctypes.CDLL(None).syscall(999)'"
    assert "syscall number 999" in run_for_result(box, f"{call}; false")[0].stderr
    assert run_for_result(box, call)[0].stderr == ""


@pytest.mark.parametrize("status", [0, 1])
def test_routine_probing_makes_no_noise(box, status):
    (box.work / "package.json").write_text('{"scripts": {"test": "true"}}')
    for name in ".bashrc", ".profile", ".inputrc", ".config/git/ignore", ".local/lib/x", ".npmrc", "../package.json":
        (box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (box.home / name).write_text("")
    script = "git init -q; git status; bash -lic true; python3 -c 'import json'; id; cat /tmp/none ~/none; npm test"
    done, result = run_for_result(box, f"({script}) &>/dev/null; exit {status}", ["--rm"])
    assert (done.stderr, result["denials"]) == ("", [])


def test_a_look_at_a_hidden_file_is_said_only_if_the_run_fails(box):
    (box.work / ".env").write_text("")
    assert run_for_result(box, "! test -f .env", ["--hide", ".env"])[0].stderr == ""
    assert "tried to look at" in run_for_result(box, "test -f .env", ["--hide", ".env"])[0].stderr


def test_a_flood_of_refusals_is_summed_up(box):
    script = "for n in {1..3000}; do : >file$n; done 2>/dev/null"
    done, result = run_for_result(box, script, ["--workspace-mode", "read"])
    assert len(done.stderr.splitlines()) == 21 and "2980 more refusals" in done.stderr
    assert len(result["denials"]) == 1000


def test_a_guests_text_cannot_command_the_terminal(box):
    done = box.run("bash", "-c", r"exec 2>&-; : >$'a\e[2J\nagentsentry: b'", flags=["--workspace-mode", "read"])
    assert "\x1b" not in done.stderr and done.stderr.count("\n") == 1


def test_the_audit_log_is_complete_and_in_order(box):
    events = run_for_audit(box, "echo >a; mv a b; cat b; rm b; sh -c 'exit 5' || true")
    mine = [(event["event"], event["process"], os.path.basename(event["path"])) for event in events
            if event.get("path", "").startswith(str(box.work))]
    assert mine == [("write", "bash", "a"), ("rename", "mv", "a"), ("open", "cat", "b"), ("unlink", "rm", "b")]
    assert [event["arguments"][0] for event in events if event["event"] == "exec"] == ["bash", "mv", "cat", "rm", "sh"]
    assert [event["exit_code"] for event in events if event["event"] == "exit"] == [0, 0, 0, 5, 0]
    assert (events[0]["event"], events[0]["version"], events[-1]["event"]) == ("start", 1, "end")
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)


def test_the_audit_log_is_json_whatever_a_name_holds(box):
    events = run_for_audit(box, r""": >$'a"\n\\\xff\xed\xa0\x80é'; /bin/true $(seq 5000)""")
    assert f'{box.work}/a"\n\\\\xff\\xed\\xa0\\x80é' in [event.get("path") for event in events]
    assert [event for event in events if event["event"] == "exec"][-1]["arguments"][-1] == "..."


def test_no_record_holds_the_value_of_a_variable(box):
    flags = ["-e", "TOKEN=hunter2!", "--audit", "../audit.jsonl", "--workspace-mode", "read", "--learn", "../learned"]
    done, result = run_for_result(box, '/bin/echo "Bearer $TOKEN" >/dev/null; touch "$TOKEN" 2>/dev/null', flags)
    log = (box.top / "audit.jsonl").read_text()
    assert "Bearer ${TOKEN}" in log
    assert "hunter2" not in log + json.dumps(result) + done.stderr + (box.top / "learned").read_text()


def test_a_guest_cannot_reach_the_log_in_its_own_workspace(box):
    done = box.run("sh", "-c", "ls; echo forged >>log; rm -f log; touch x; mv x log",
                   flags=["--audit", "log", "--workspace-mode", "write"])
    assert done.stdout == "" and all(json.loads(line) for line in (box.work / "log").read_text().splitlines())


def test_the_run_stops_when_the_log_cannot_be_written(box):
    done = box.run("echo", "ran", flags=["--audit", "/dev/full"])
    assert (done.returncode, done.stdout) == (125, "") and "no space left" in done.stderr
    script = "while :; do /bin/true {1..1000}.to-fill-the-log-quickly; done"
    done = box.run("bash", "-c", script, flags=["--audit", "../log", "--rm"],
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
    assert done.returncode == 125 and "the run stops" in done.stderr


def test_report_tells_what_a_version_1_log_holds(box):
    (box.work / "log").write_bytes((FIXTURES / "audit.jsonl").read_bytes())
    assert box.cli("report", "log").stdout == (FIXTURES / "report.txt").read_text()


def test_report_reads_a_log_that_was_cut_short_and_refuses_others(box):
    lines = (FIXTURES / "audit.jsonl").read_text().splitlines(keepends=True)
    hostile = json.dumps({"event": "write", "path": "/w/\x1b[2J"}) + "\n"
    (box.work / "cut").write_text("".join(lines[:5]) + hostile + lines[5][:20])
    report = box.cli("report", "cut").stdout
    assert "The log has no end" in report and "/w/\\x1b[2J" in report
    for content, words in (lines[0] + "oops\n", "line 2"), ('{"event": "start", "version": 2}', "newer"), ("", "empty"):
        (box.work / "bad").write_text(content)
        done = box.cli("report", "bad")
        assert done.returncode == 125 and words in done.stderr
