"""The benchmarks run, compare outputs, and write their files. No figure is judged here."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import REPOSITORY


def bench(program, *arguments):
    return subprocess.run([sys.executable, "-B", "-m", "bench", "--quick", "--program", program, *arguments],
                          cwd=REPOSITORY, capture_output=True, text=True, timeout=900)


def test_every_group_gives_a_table_a_record_and_a_chart(program, tmp_path):
    groups = ["start-up", "computing", "calls", "transfers", "network", "memory", "growth", "review", "history"]
    done = bench(program, *groups, "import", "node", "--runners", "native,bubblewrap,agentsentry", "--no-study",
                 "--json", tmp_path / "record.json", "--chart", tmp_path / "chart.svg")
    assert done.returncode == 0, done.stderr

    record = {group["name"]: group for group in json.loads((tmp_path / "record.json").read_text())["groups"]}
    assert set(record) == {*groups, "everyday"}
    for job in (job for group in record.values() for job in group["jobs"]):
        assert f"| {job['title']}" in done.stdout
        assert job["runners"]["agentsentry"]["median"] > 0
    runners = record["everyday"]["jobs"][0]["runners"]
    assert runners["agentsentry"]["cost"]["median"] == runners["agentsentry"]["median"] / runners["native"]["median"]
    words = list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"Geometric mean", "Python imports", "agentsentry"} <= set(words)


def test_a_study_gives_cpu_time_other_conditions_and_counts(program, tmp_path):
    done = bench(program, "true", "busybox", "--runners", "native,agentsentry", "--json", tmp_path / "record.json")
    assert done.returncode == 0, done.stderr
    assert "| CPU time | On one core | Beside a CPU hog | Traps | Gofer requests |" in done.stdout

    idle, busy = (group["jobs"][0] for group in json.loads((tmp_path / "record.json").read_text())["groups"])
    assert set(busy["conditions"]) == {"one-core", "hog"}
    assert all(runners["agentsentry"]["cost"]["median"] > 0 for runners in busy["conditions"].values())
    assert busy["runners"]["agentsentry"]["cpu_seconds"][0] > 0
    for name in "traps", "gofer_requests":
        assert 0 < idle["counts"]["agentsentry"][name] < busy["counts"]["agentsentry"][name]


@pytest.mark.long
def test_every_everyday_job_prints_the_same_on_both_platforms(program):
    done = bench(program, "everyday", "runtimes", "--no-study")
    assert done.returncode == 0, done.stderr
    assert "Geometric mean" in done.stdout


@pytest.mark.parametrize("impostor, complaint", [("/bin/echo", "it printed"), ("/bin/false", "ended with status 1")])
def test_a_runner_that_does_not_do_the_job_gets_no_figure(impostor, complaint):
    done = bench(impostor, "true", "--runners", "native,agentsentry")
    assert done.returncode == 1
    assert "under agentsentry" in done.stderr and complaint in done.stderr
    assert "`/bin/true`" not in done.stdout


@pytest.mark.parametrize("arguments", [["nothing"], ["--runners", "nobody"], ["--runners", "gvisor"], ["--turns", "0"],
                                       ["true", "--chart", "/tmp/chart.svg"], ["--json", "/no/such/folder"],
                                       ["--seconds", "0"], ["--seconds", "1", "--turns", "1"]])
def test_a_bad_argument_is_refused_before_anything_runs(program, arguments):
    done = bench(program, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "error: " in done.stderr
