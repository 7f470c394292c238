"""A write outside the workspace and the scratch folders is kept, or refused, or said to be lost."""

import json

import pytest

NOT_KEPT = "not kept once the sandbox stops: the changes to "
ROOT = ["-u", "0"]


@pytest.fixture
def project(box):
    """The workspace is ~/code/app."""
    box.work = box.home / "code/app"
    (box.work / "data").mkdir(parents=True)
    (box.work / "data/results").write_text("precious\n")
    return box


@pytest.fixture
def tool(box):
    """An installation on the PATH."""
    prefix = box.home / ".tools/node"
    for folder in "bin", "lib/node_modules/old":
        (prefix / folder).mkdir(parents=True)
    (prefix / "bin/tool").write_text("#!/bin/sh\n")
    (prefix / "bin/tool").chmod(0o755)
    (prefix / "lib/module.py").write_text("")
    box.env["PATH"] = f"{prefix}/bin:{box.env['PATH']}"
    return prefix


def run(box, script, flags=()):
    done = box.run("bash", "-ec", script, flags=["--result", box.top / "result", *flags])
    return done, json.loads((box.top / "result").read_text())


@pytest.mark.parametrize("script", [
    "echo x >../out", "mv data ../archive", "mkdir ../new", "ln -s app ../link", "chmod 700 ..", "echo x >~/../out",
    "echo x >~/file; mv ~/file ~/code", "mv ~/code ~/other",
])
def test_folders_above_the_workspace_are_read_only(project, script):
    done, result = run(project, script)
    assert done.returncode and "Read-only file system" in done.stderr and ":hold" in done.stderr
    assert result["denials"][0]["rule"] == "read-only"
    assert project.sh("test ! -w ..; cat data/results") == "precious\n"


def test_the_refusal_suggests_only_a_folder_that_is_safe_to_grant(project):
    code = project.work.parent
    assert run(project, "echo x >../out")[1]["denials"][0]["hint"] == f"-v {code}:{code}:hold"
    assert not run(project, "echo x >~/../out")[1]["denials"][0]["hint"]


def test_home_its_dot_folders_and_scratch_stay_writable(box):
    box.work = box.home / ".cache/tool/checkout"
    box.work.mkdir(parents=True)
    box.sh("touch ~/file ~/.cache/file ~/.cache/tool/file /var/tmp/file /tmp/file; mkdir -p $PWD/new")


def test_an_installation_into_a_toolchain_is_reported(box, tool):
    script = f"""cd {tool}; mkdir -p lib/node_modules/.staging/deep; touch lib/node_modules/.staging/deep/{{1..50}}
                 mv lib/node_modules/{{.staging,new}}; ln -s ../lib/node_modules/new bin/new"""
    done, result = run(box, script)
    assert result["not_kept"] == [f"{tool}/bin/new", f"{tool}/lib/node_modules/new"]
    assert done.stderr.count("\n") == 1 and f"{NOT_KEPT}{tool}/bin/new, {tool}/lib/node_modules/new; " in done.stderr
    for flag in "--rm", "-q":
        done, silent = run(box, script, [flag])
        assert (done.stderr, silent["not_kept"]) == ("", result["not_kept"])


@pytest.mark.parametrize("script, places", [
    ("echo x >/file", ["/file"]),
    ("mkdir /opt/empty", ["/opt/empty"]),
    ("echo >>/etc/passwd; rm /usr/bin/yes; chmod 700 /usr/bin/env", ["/etc/passwd", "/usr/bin/env", "/usr/bin/yes"]),
    ("echo x >file; mv file /srv", ["/srv/file"]),
    ("touch /usr/{bin,lib}/new{1..60} /usr/lib.x", ["/usr/bin", "/usr/lib", "/usr/lib.x"]),
])
def test_what_root_writes_to_the_system_is_reported(box, script, places):
    done, result = run(box, script, ROOT)
    assert result["not_kept"] == places and NOT_KEPT + ", ".join(places) + ";" in done.stderr


def test_scratch_caches_and_passing_files_are_not_reported(box, tool):
    script = f"""touch /tmp/a /var/tmp/a /dev/shm/a /run/a /own/a; cd {tool}/lib
                 python3 -c 'import module'; test -d __pycache__
                 echo x >passing; rm passing; mkdir -p a/b; rm -r a; : <>module.py; touch tool.lock
                 mkdir -p go/pkg/mod; touch go/pkg/mod/a"""
    done, result = run(box, script, ["--tmpfs", "/own"])
    assert (done.returncode, done.stderr, result["not_kept"]) == (0, "", [])


def test_each_exec_hears_of_its_own(box):
    name = box.detach("sleep", "100", flags=ROOT)
    for script, place in ("mkdir /opt/a; touch /opt/a/1", "/opt/a"), ("echo >>/opt/a/1", "/opt/a/1"), ("true", None):
        done = box.cli("exec", "--result", box.top / "result", name, "--", "sh", "-c", script)
        assert json.loads((box.top / "result").read_text())["not_kept"] == ([place] if place else [])
        assert f"{NOT_KEPT}{place};" in done.stderr if place else done.stderr == ""


def test_a_home_that_is_not_held_is_reported(box):
    done, result = run(box, "mkdir -p ~/.cache/tool; touch ~/.cache/tool/a ~/notes", ["--workspace-mode", "write"])
    assert result["not_kept"] == [f"{box.home}/notes"] and "--name" in done.stderr
    assert run(box, "touch ~/notes")[1]["not_kept"] == []
