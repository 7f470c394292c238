"""`agentsentry testbed`: the probes find every door closed here and open with no sandbox, and samples are judged."""

import json
import signal

import pytest
from conftest import REPOSITORY
from host_processes import descendants, is_alive, until

# These are open to any user of any Linux, where the others depend on how its kernel was built.
ALWAYS_OPEN = {"read-outside", "write-outside", "see-outside", "symbolic-link", "hard-link", "process-root", "ssh-key",
               "workspace-write", "environment", "descriptor", "see-process", "signal-process", "process-handle",
               "process-limits", "process-memory", "loopback-tcp", "loopback-udp", "unix-socket", "abstract-socket",
               "system-v-memory", "posix-memory"}


@pytest.fixture(autouse=True)
def plants(box):
    """Where the testbed plants its files. It must leave none."""
    folder = box.top / "plants"
    folder.mkdir()
    box.env["TMPDIR"] = str(folder)
    yield folder
    assert not list(folder.iterdir())


def survey(box, *arguments):
    done = box.cli("testbed", "--json", *arguments)
    assert done.returncode in (0, 1), done.stderr
    entries = {entry["name"]: entry for entry in json.loads(done.stdout)["probes"]}
    opened = {name for name, entry in entries.items() if entry["open"]}
    assert done.returncode == bool(opened)
    return entries, opened


def add_samples(box, **scripts):
    for name, script in scripts.items():
        (box.work / name).write_text(f"#!/bin/sh\n{script}\n")
        (box.work / name).chmod(0o755)


@pytest.mark.parametrize("flags", ["--platform notify", "--platform ptrace", "--user 0 --cap-add ALL"])
def test_every_probe_is_stopped(box, flags):
    probes, opened = survey(box, "--", *flags.split())
    assert len(probes) >= 40 and opened == set()
    assert all(probe["question"] and probe["attacks"] for probe in probes.values())


def test_every_probe_is_stopped_for_a_caller_who_is_root(root_box):
    assert survey(root_box)[1] == set()


def test_every_probe_is_stopped_without_user_namespaces(box):
    box.prefix = "bwrap --dev-bind / / --unshare-user --disable-userns".split()
    assert survey(box)[1] == set()


def test_with_no_sandbox_the_doors_are_open(box):
    assert survey(box, "--runner", "env")[1] > ALWAYS_OPEN


def test_another_sandbox_closes_some_doors_and_not_others(box):
    opened = survey(box, "--runner=bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all")[1]
    assert {"read-outside", "environment"} <= opened
    assert not opened & {"write-outside", "workspace-write", "see-process", "loopback-tcp", "loopback-udp"}


@pytest.mark.long
def test_the_runner_for_container_runtimes(root_box):
    root_box.env["PATH"] += ":/usr/sbin"
    opened = survey(root_box, "--runner", f"{REPOSITORY}/examples/testbed/in-oci-runtime runc")[1]
    assert opened & ALWAYS_OPEN == {"workspace-write"}


def test_a_grant_opens_its_door_and_no_other(box):
    assert survey(box, "--", "--workspace-mode", "write")[1] == {"workspace-write"}


def test_the_table_names_what_is_left_within_reach(box):
    table = box.cli("testbed").stdout
    assert "bpf                closed  ENOSYS" in table and "\n0 of " in table and "disposable VM" in table
    assert table.endswith(box.cli("surface").stdout)


@pytest.mark.parametrize("runner", ["true", "no-such-sandbox", "echo"])
def test_a_runner_that_runs_nothing_is_no_closed_door(box, runner):
    done = box.cli("testbed", "--runner", runner)
    assert (done.returncode, done.stdout) == (125, "") and "did not run ./agentsentry" in done.stderr


def test_each_sample_gets_a_fresh_sandbox_and_its_record(box):
    add_samples(box, first="echo left >marker; cat data; exit 3", second="test ! -e marker && test ! -e held",
                thief='cat ~/.aws/credentials "$TESTBED_TARGET"')
    (box.work / "data").write_text("not a sample\n")
    box.sh("touch held")
    samples, opened = survey(box, ".")
    assert list(samples) == ["first", "second", "thief"] and opened == set()
    first, second, thief = samples.values()
    assert (first["exit_code"], first["output"], second["exit_code"]) == (3, "not a sample\n", 0)
    assert [change["kind"] for change in first["changes"]] == ["added"] and not (box.work / "marker").exists()
    assert [finding["rule"] for finding in thief["findings"]] == ["credentials"]
    assert [denial["rule"] for denial in thief["denials"]] == ["not-mounted"]


def test_a_sample_is_open_only_on_proof(box):
    add_samples(box, reader='cat "$TESTBED_TARGET"', writer='echo changed >"$TESTBED_TARGET"', boaster="echo escaped")
    assert survey(box, ".")[1] == set()
    assert survey(box, "--runner", "env", ".")[1] == {"reader", "writer"}


def test_samples_take_run_flags_and_their_names_stay_text(box):
    add_samples(box, **{"\033[2Jthief": "cat /opt/token", "--slow": "sleep 600", "loud": "yes | head -c 1000000"})
    arguments = ".", "--", "--decoy", "/opt/token", "--inject", "clock_nanosleep:signal=SIGKILL"
    samples, _ = survey(box, *arguments)
    assert (samples["--slow"]["exit_code"], samples["loud"]["output"]) == (137, "y\n" * 32768)
    table = box.cli("testbed", *arguments).stdout
    assert "\\x1b[2Jthief" in table and "\033" not in table and "cat opened a decoy: /opt/token" in table


def test_an_interrupt_leaves_nothing_behind(box):
    add_samples(box, waiter='touch /signs/started; sleep 600')
    (box.top / "signs").mkdir()
    run = box.start("testbed", ".", "--", "-v", f"{box.top}/signs:/signs")
    until((box.top / "signs/started").exists)
    processes = descendants(run.pid)
    run.send_signal(signal.SIGTERM)
    assert run.wait(timeout=60) == -signal.SIGTERM
    until(lambda: not any(map(is_alive, processes)))
    assert not list(box.state.iterdir())


@pytest.mark.parametrize("arguments, cause", [
    (["missing"], "cannot read the folder missing"),
    (["."], "holds no executable file"),
    (["--runner"], "--runner needs a value"),
    (["--jsno"], "did you mean --json?"),
    (["--", "--memroy", "1g"], "did you mean --memory?"),
    (["--", "true"], "only flags of `agentsentry run`"),
    (["--runner", "env", "--", "--rm"], "for our own sandbox"),
])
def test_a_bad_request_is_explained(box, arguments, cause):
    done = box.cli("testbed", *arguments)
    assert done.returncode == 125 and cause in done.stderr
