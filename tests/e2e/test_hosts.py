"""Hosts that lack a feature, or grant one that is of no use. tests/hosts/pretend.c makes this host look like them."""

import json
import os
import subprocess

import pytest
from conftest import REPOSITORY
from host_processes import sentry_of
from test_oci import oci  # noqa: F401

NO_LAYERS = ["no-namespaces no-landlock", "powerless-userns no-landlock", "no-namespaces filtered-landlock",
             "no-namespaces hollow-landlock"]
ACCEPTED = "--security-opt=outer-layers=none"


@pytest.fixture(scope="module")
def library(program):
    path = program.with_name("pretend.so")
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", REPOSITORY / "tests/hosts/pretend.c", "-o", path],
                   check=True)
    return path


@pytest.fixture
def pretend(box, library):
    return lambda names: box.env.update(LD_PRELOAD=str(library), PRETEND=names)


def doctor(box):
    """Its status, each row's answer by name, and all that it said."""
    done = box.cli("doctor")
    return done.returncode, {line[7:29].strip(): line[2:5] == "yes" for line in done.stdout.splitlines()}, done.stdout


def need(box, feature):
    if not doctor(box)[1][feature]:
        pytest.skip(f"this host has no {feature}")


def test_calls_that_a_libc_tries_end_none_of_our_processes(box, pretend):
    pretend("curious-libc")
    flags = ["--add-host", "mock.test:127.0.0.1", "--allow-net", "mock.test:1"]
    assert box.sh("getent ahostsv4 mock.test >/dev/null; echo kept >file; sync file; cat file", flags=flags) == "kept\n"


@pytest.mark.parametrize("host", ["powerless-userns", "execless-userns", "no-namespaces"])
def test_landlock_stands_in_for_namespaces(box, pretend, platform, host):
    need(box, "Landlock")
    pretend(host)
    assert box.sh("echo ran", flags=["--platform", platform]) == "ran\n"
    status, rows, _ = doctor(box)
    assert (status, rows["namespaces"], rows["Landlock"], rows["a real guest"]) == (0, False, True, True)


@pytest.mark.parametrize("host", ["no-landlock", "filtered-landlock", "hollow-landlock"])
def test_namespaces_stand_in_for_landlock(box, pretend, host):
    need(box, "namespaces")
    pretend(host)
    run = box.start("run", "--allow-net", "mock.test", "--", "cat", stdin=subprocess.PIPE)
    print("ran", file=run.stdin, flush=True)
    assert run.stdout.readline() == "ran\n"
    if os.geteuid() == 0:
        root = f"/proc/{sentry_of(run)}/root"
        assert os.listdir(root) in ([], ["dev"]) and os.statvfs(root).f_flag & os.ST_RDONLY
    status, rows, _ = doctor(box)
    assert (status, rows["namespaces"], rows["Landlock"]) == (0, True, False)


@pytest.mark.parametrize("host", NO_LAYERS)
def test_with_neither_layer_a_run_is_refused(box, pretend, host):
    pretend(host)
    done = box.run("echo", "ran", flags=["--result", box.top / "result"])
    assert (done.returncode, done.stdout) == (125, "")
    assert "--security-opt outer-layers=none" in json.loads((box.top / "result").read_text())["error"]
    assert box.sh("echo ran", flags=[ACCEPTED]) == "ran\n"
    status, rows, text = doctor(box)
    assert (status, rows["a real guest"]) == (1, True) and "Sandboxes are refused here" in text


def test_a_policy_file_and_mcp_can_accept_that_too(box, pretend):
    pretend(NO_LAYERS[0])
    (box.top / "policy").write_text('{"version": 1, "security_opt": ["outer-layers=none"]}')
    assert box.sh("echo ran", flags=["--policy", box.top / "policy"]) == "ran\n"
    calls = [{"method": "initialize", "params": {"protocolVersion": "2025-11-25"}},
             {"method": "tools/call", "params": {"name": "run_command", "arguments": {"command": "expr 6000 + 7"}}}]
    lines = "".join(json.dumps({"jsonrpc": "2.0", "id": n} | call) + "\n" for n, call in enumerate(calls))
    refused = box.cli("mcp", "--rm", input=lines)
    assert "6007" not in refused.stdout and "outer-layers=none" in refused.stdout + refused.stderr
    assert "6007" in box.cli("mcp", "--rm", ACCEPTED, input=lines).stdout


def test_so_can_the_runtimes_arguments_but_they_set_no_other_security_option(oci, pretend):  # noqa: F811
    pretend(NO_LAYERS[0])
    refused = oci.run("echo ran")
    assert refused.returncode and not refused.stdout and "outer-layers=none" in refused.stderr
    assert oci.run("echo ran", before=[ACCEPTED]).stdout == "ran\n"
    assert "from the engine" in oci.run("echo ran", before=[ACCEPTED, "--security-opt=seccomp=unconfined"]).stderr


def test_accepting_that_gives_up_no_layer_that_is_there(box):
    need(box, "namespaces")
    run = box.start("run", ACCEPTED, "--", "sh", "-c", "echo ready; sleep 100")
    assert run.stdout.readline() == "ready\n"
    with open(f"/proc/{sentry_of(run)}/status") as fields:
        assert next(line for line in fields if line.startswith("NSpid")).split()[-1] == "1"


def test_files_move_between_folders_under_the_first_landlock(box, pretend):
    need(box, "Landlock")
    pretend("landlock-1")
    for tree in box.work, box.top / "volume":
        (tree / "from").mkdir(parents=True)
        (tree / "to").mkdir()
        (tree / "from/file").write_text("text")
    script = "ln from/file to/link; perl -e 'rename q(from/file), q(to/file) or die $!'"
    box.sh(f"{script}; cd /data; {script}", flags=["-v", f"{box.top}/volume:/data"])
    assert (box.top / "volume/to/file").samefile(box.top / "volume/to/link")
    rows = doctor(box)[1]
    assert (rows["Landlock"], rows["Landlock with volumes"]) == (True, False)


def test_doctor_goes_by_a_real_guest(box, pretend):
    pretend("no-guest-filter")
    status, rows, text = doctor(box)
    assert (status, rows["tracing children"], rows["a real guest"]) == (1, True, False)
    assert "status 125: cannot" in text and "Sandboxes cannot run here." in text


def test_doctor_leaves_nothing_behind_and_admits_a_missing_state_folder(box):
    assert doctor(box)[0] == 0
    assert [path for path in box.top.rglob("*") if not path.is_dir()] == []
    box.env["XDG_STATE_HOME"] = os.devnull
    assert "only with --rm" in doctor(box)[2]
