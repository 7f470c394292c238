"""Runs the commands of docs/recipes.md as they are written, against agents and servers made here."""

import re
import shlex
import shutil
import socket
import textwrap
from pathlib import Path

import pytest

from conftest import REPOSITORY

PAGE = (REPOSITORY / "docs/recipes.md").read_text()
CAN_REACH = """
    import socket
    def can_reach(host, port):
        try:
            socket.create_connection((host, port)).close()
        except OSError:
            return False
        return True
"""


def with_program(box):
    return {"PATH": f"{Path(box.program).parent}:{box.env['PATH']}", "API_KEY": "key-123"}


def follow(box, title, agent="", changes=()):
    script = re.search(rf"^## {title}\n.*?```sh\n(.*?)```", PAGE, re.S | re.M)[1]
    for old, new in changes:
        assert old in script
        script = script.replace(old, new)
    (box.work / "agent.py").write_text(textwrap.dedent(CAN_REACH) + textwrap.dedent(agent))
    done = box.host("bash", "-ec", script, env=with_program(box))
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        yield first.getsockname()[1], second.getsockname()[1]


def test_a_code_agent(box, ports):
    output = follow(box, "A code agent", f"""
        assert not can_reach("127.0.0.1", {ports[0]})
        assert open("/sys/fs/cgroup/memory.max").read() == "536870912\\n"
        open("fix.txt", "w").write("fixed\\n")
    """)
    assert "+fixed" in output and (box.work / "fix.txt").read_text() == "fixed\n"


def test_a_file_agent(box):
    for folder in "input", "output":
        (box.work / folder).mkdir()
    (box.work / "input/text").write_text("quiet")
    follow(box, "A file agent", f"""
        import os
        assert not os.access("/input", os.W_OK) and not os.path.exists("{box.work}")
        open("/output/text", "w").write(open("/input/text").read().upper())
    """)
    assert (box.work / "output/text").read_text() == "QUIET"


def test_a_web_agent(box, ports):
    names = "api.example.com", "en.wikipedia.org", "other.test"
    mocked = " ".join(f"--add-host {name}:host-gateway" for name in names)
    output = follow(box, "A web agent", f"""
        import os
        assert os.environ["API_KEY"] == "key-123"
        assert can_reach("api.example.com", {ports[0]}) and can_reach("en.wikipedia.org", {ports[0]})
        assert not can_reach("api.example.com", {ports[1]}) and not can_reach("other.test", {ports[0]})
    """, changes=[(":443", f":{ports[0]}"), ("run ", f"run {mocked} ")])
    assert f"connect api.example.com:{ports[0]}" in output and "--allow-net other.test" in output


def test_an_agent_with_only_a_local_model(box, ports):
    agent = f'print(can_reach("localhost", {ports[0]}), can_reach("localhost", {ports[1]}))'
    assert follow(box, "An agent with only a local model", agent, [("11434", str(ports[0]))]) == "True False\n"


def test_tools_for_frameworks(box):
    shutil.copytree(REPOSITORY / "examples", box.work, dirs_exist_ok=True)
    assert follow(box, "A tool for a framework") == "hello\n"
    (box.home / "notes").write_text("")
    for tool in ["python3", "sandbox_tool.py"], ["node", "sandbox_tool.mjs"]:
        output = box.host(*tool, "cat ~/notes 2>&-; yes", env=with_program(box)).stdout
        assert len(output) < 70_000 and f"[denied: open {box.home}/notes" in output
        assert output.endswith("[output, status 137]\n")


def test_every_flag_in_the_table_of_other_sandboxes_works(box):
    for folder in "input", "output":
        (box.work / folder).mkdir()
    (box.work / "policy.json").write_text("{}")
    (box.work / "profile.json").write_text('{"defaultAction": "SCMP_ACT_ALLOW"}')
    ours = re.findall(r"^\|[^|]*\| `(-[^`]*)` \|", PAGE, re.M)
    assert len(ours) > 15
    for flags in ours:
        assert box.sh("echo ran", flags=shlex.split(flags)) == "ran\n"
