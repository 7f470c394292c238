"""The Model Context Protocol server."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest


def encode(message):
    return json.dumps({"jsonrpc": "2.0", **message})


class Session:
    def __init__(self, box, *flags):
        self.server = box.start("mcp", *flags, stdin=subprocess.PIPE)
        self.last_id = 0

    def send(self, message):
        self.server.stdin.write((message if isinstance(message, str) else encode(message)) + "\n")
        self.server.stdin.flush()

    def receive(self):
        return json.loads(self.server.stdout.readline())

    def ask(self, method, **parameters):
        self.send({"id": method, "method": method, "params": parameters})
        return self.receive()

    def begin(self, tool, **arguments):
        self.last_id += 1
        self.send({"id": self.last_id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
        return self.last_id

    def call(self, tool, **arguments):
        request_id = self.begin(tool, **arguments)
        reply = self.receive()
        assert reply["id"] == request_id
        return reply["result"] | {"text": reply["result"]["content"][0]["text"]}

    def run(self, command, **arguments):
        return self.call("run_command", command=command, **arguments)["structuredContent"]


def test_files_and_processes_last_and_the_host_is_unchanged(box):
    session = Session(box)
    assert not session.call("write_file", path="-a dir/$(x).txt", content="né\0w\n")["isError"]
    assert session.call("read_file", path="-a dir/$(x).txt")["text"] == "né\0w\n"
    assert session.call("list_files")["text"] == "-a dir/\n"
    assert "./-a dir/$(x).txt\n" in session.call("list_files", recursive=True)["text"]
    session.run("mkfifo /tmp/go; (read line </tmp/go; echo noise; echo $line >late; echo >/tmp/go) &")
    assert session.run("cat >go; cat go", directory="/tmp", stdin="typed\n")["exit_code"] == 0
    assert "+typed" in session.call("diff")["text"]
    assert "changes held" in session.server.communicate(timeout=30)[1] and session.server.returncode == 0
    assert not list(box.work.iterdir()) and "+typed" in box.cli("diff").stdout


def test_a_tilde_is_the_home_and_null_is_no_argument(box):
    session = Session(box)
    session.call("write_file", path="~/note", content="at home")
    assert session.run("cat note", directory="~", stdin=None, timeout_seconds=None)["stdout"] == "at home"
    assert session.call("list_files", path=None)["text"] == "the folder is empty"


def test_rm_still_shows_a_diff_and_leaves_nothing(box):
    session = Session(box, "--rm")
    session.run("echo new >file")
    assert "+new" in session.call("diff")["text"]
    session.server.communicate(timeout=30)
    assert not list(box.state.glob("agentsentry/sandboxes/*"))


def test_a_client_reaches_only_what_a_guest_does_and_hears_why(box):
    (box.home / "notes").write_text("secret")
    (box.work / "link").symlink_to(box.home / "notes")
    session = Session(box, "--workspace-mode", "read")
    for _ in range(2):
        refused = session.call("read_file", path=str(box.home / "notes"))
        assert refused["isError"] and f"-v {box.home}/notes" in refused["text"]
    assert "secret" not in session.call("read_file", path="link")["text"]
    assert "--workspace-mode hold" in session.call("write_file", path="file", content="")["text"]
    assert session.run("false")["notes"] == "" and session.call("diff")["isError"]


def test_a_client_cannot_stretch_the_time_limit(box):
    session = Session(box, "--timeout", "1s")
    result = session.run("echo started; sleep 600 & sleep 600", timeout_seconds=600)
    assert (result["exit_code"], result["timed_out"], result["stdout"]) == (124, True, "started\n")
    assert session.run("while pgrep -x sleep; do :; done")["exit_code"] == 0


def test_a_cancelled_call_is_killed_and_holds_up_no_other(box):
    session = Session(box)
    cancelled = session.begin("run_command", command="sleep 600")
    session.run("until pgrep -x sleep; do :; done")
    session.send({"method": "notifications/cancelled", "params": {"requestId": cancelled}})
    assert session.run("while pgrep -x sleep; do :; done")["exit_code"] == 0


def test_long_output_keeps_both_ends(box):
    result = Session(box, "--output-limit", "1k").run("seq 1000000; echo warned >&2")
    assert result["truncated"] and result["stderr"] == "warned\n" and len(result["stdout"]) < 1100
    assert result["stdout"].startswith("1\n2\n") and result["stdout"].endswith("\n1000000\n")


def test_a_long_file_is_read_in_parts_that_split_no_character(box):
    (box.work / "file").write_text("€" * 1000)
    session, text, offset = Session(box, "--output-limit", "1k"), "", "0"
    while offset:
        part, _, offset = session.call("read_file", path="file", offset=int(offset.rstrip("]")))["text"].partition(
            "\n[truncated: read on with offset ")
        text += part
    assert text == "€" * 1000 and "[truncated" in session.call("read_file", path="/dev/zero")["text"]


def test_the_sandbox_outlives_its_memory_limit(box):
    session = Session(box, "--memory", "32m")
    result = session.run("echo kept >file; head -c 300m /dev/zero | tail")
    assert result["exit_code"] == 137 and "--memory" in result["notes"]
    assert session.run("cat file")["stdout"] == "kept\n"


def test_bad_requests_get_errors_and_the_server_goes_on(box):
    session = Session(box)
    for message, code in [
        ("{oops", -32700), ("[]", -32600), ('{"id": 1, "method": "ping"}', -32600),
        ({"id": {}, "method": "ping"}, -32600),
        ({"id": 1, "method": "nope"}, -32601), ({"id": 1, "method": "ping", "params": 3}, -32602),
        ({"id": 1, "method": "tools/call", "params": {"name": "apply"}}, -32602), ("x" * (33 << 20), -32600),
    ]:
        session.send(message)
        assert session.receive()["error"]["code"] == code
    for arguments in [{}, {"command": 1}, {"command": "a\0b"}, {"command": "true", "timeout_seconds": -1},
                      {"volume": "/"}]:
        assert session.call("run_command", **arguments)["isError"]
    assert "/no/such" in session.run("true", directory="/no/such")["notes"]
    assert session.run("echo fine")["stdout"] == "fine\n"


def meta(**fields):
    fields = {"protocolVersion": "2026-07-28", "clientCapabilities": {}} | fields
    return {f"io.modelcontextprotocol/{key}": value for key, value in fields.items() if value is not None}


def test_a_stateless_client_needs_no_handshake(box):
    session = Session(box)
    found, tools = (session.ask(method, _meta=meta())["result"] for method in ("server/discover", "tools/list"))
    ran = session.ask("tools/call", _meta=meta(), name="run_command", arguments={"command": "echo hi"})["result"]
    assert found["supportedVersions"][0] == "2026-07-28" and found["capabilities"] == {"tools": {}}
    assert len(tools["tools"]) == 5 and ran["structuredContent"]["stdout"] == "hi\n"
    for result in found, tools:
        assert result["ttlMs"] > 0 and result["cacheScope"] == "public"
    for result in found, tools, ran:
        assert result["resultType"] == "complete"
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "agentsentry"

    granted = session.ask("subscriptions/listen", _meta=meta(), notifications={"toolsListChanged": True})
    assert granted["method"] == "notifications/subscriptions/acknowledged" and granted["params"]["notifications"] == {}
    for body in granted["params"], session.receive()["result"]:
        assert body["_meta"]["io.modelcontextprotocol/subscriptionId"] == "subscriptions/listen"


def test_each_request_is_judged_by_the_revision_that_it_names(box):
    session = Session(box)
    error = session.ask("tools/list", _meta=meta(protocolVersion="2099-01-01"))["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert "2026-07-28" in error["data"]["supported"]
    for method, fields, code in [("tools/list", meta(clientCapabilities=None), -32602), ("server/discover", {}, -32602),
                                 ("tools/list", meta(protocolVersion=None), -32602), ("ping", meta(), -32601)]:
        assert session.ask(method, _meta=fields)["error"]["code"] == code
    assert session.ask("initialize", protocolVersion="2026-07-28")["result"]["protocolVersion"] == "2025-11-25"
    assert session.ask("ping", _meta={"progressToken": 1})["result"] == {}


def test_a_batch_is_answered_as_one_under_the_revision_that_has_them(box):
    def batch(*messages):
        session.send("[" + ",".join(each if isinstance(each, str) else encode(each) for each in messages) + "]")

    def run(number, command):
        parameters = {"name": "run_command", "arguments": {"command": command}}
        return {"id": number, "method": "tools/call", "params": parameters}

    session, ping = Session(box), {"id": 1, "method": "ping"}
    session.ask("initialize", protocolVersion="2025-06-18")
    batch(ping)
    assert session.receive()["error"]["code"] == -32600

    session = Session(box, "--name", "other")
    session.ask("initialize", protocolVersion="2025-03-26")
    for refused in [], [ping] * 1001:
        batch(*refused)
        assert session.receive()["error"]["code"] == -32600
    batch({"method": "notifications/initialized"})
    batch(ping, run(2, "echo two"), run(3, "sleep 600"), "7", {"id": 4, "method": "initialize"})
    assert session.ask("ping")["result"] == {}
    session.send({"method": "notifications/cancelled", "params": {"requestId": 3}})
    answers = {answer["id"]: answer for answer in session.receive()}
    assert set(answers) == {1, 2, None, 4} and answers[2]["result"]["content"][0]["text"] == "two\n"
    assert answers[None]["error"]["code"] == answers[4]["error"]["code"] == -32600


def test_half_a_surrogate_pair_becomes_a_replacement_character(box):
    session = Session(box)
    session.call("write_file", path="file", content="\ud83d \ude00 \ud83d\U0001f600 \\ud83d \\\ud83d")
    assert session.call("read_file", path="file")["text"] == "\ufffd \ufffd \ufffd\U0001f600 \\ud83d \\\ufffd"


def test_a_request_that_cannot_be_loaded_is_refused_under_its_own_id(box):
    session = Session(box)
    for value in "1" + "0" * 20, "1e999", '{"\\u0000": 1}', "[" * 3000 + "]" * 3000:
        session.send('{"method": "id", "params": {"id": 1, "a": "\\"}", "b": %s}, "id" : "mine"}' % value)
        reply = session.receive()
        assert (reply["id"], reply["error"]["code"]) == ("mine", -32700)
    assert session.ask("ping", filler="x" * (33 << 20))["id"] == "ping"


def test_requests_may_come_from_a_file(box):
    requests = [{"id": "a", "method": "initialize", "params": {"protocolVersion": "2024-11-05"}},
                {"method": "notifications/initialized"}, {"id": "b", "method": "tools/list"}]
    (box.top / "requests").write_text("\r\n\r\n".join(map(encode, requests)))
    with open(box.top / "requests") as file:
        first, second = map(json.loads, box.cli("mcp", stdin=file).stdout.splitlines())
    assert first["result"]["protocolVersion"] == "2024-11-05" and len(second["result"]["tools"]) == 5


@pytest.mark.long
def test_the_official_sdk_drives_the_server_and_a_server_confined_by_run(box):
    client = shutil.copytree(Path(__file__).parent / "mcp_client", box.work / "client")
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=client, check=True)
    for script in "client.js", "stateless.js":
        done = box.host("node", client / script, box.program, "mcp", "--rm")
        assert done.stdout == "passed\n", done.stderr
    done = box.host("node", client / "confined.js", box.program)
    assert done.stdout == "passed\n", done.stderr
