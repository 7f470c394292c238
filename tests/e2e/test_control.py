"""The control protocol, as docs/internals/control.md gives it, from clients that behave and clients that do not."""

import json
import os
import socket

import pytest
from host_processes import until

CONNECT = """import socket, sys
client = socket.socket(socket.AF_UNIX)
try:
    client.connect(sys.argv[1])
    client.sendall(b'{"jsonrpc":"2.0","id":1,"method":"status","params":{"version":1}}\\n')
    print("answer" if client.recv(100) else "closed")
except OSError:
    print("closed")
"""


class Client:
    def __init__(self, box, name):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(box.state / "agentsentry/sandboxes" / name / "control"))
        self.lines = self.socket.makefile("rb")

    def send(self, method, fds=(), **params):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": {"version": 1, **params}}
        socket.send_fds(self.socket, [json.dumps(request).encode() + b"\n"], fds)

    def read(self):
        return json.loads(self.lines.readline())

    def ask(self, method, fds=(), **params):
        self.send(method, fds, **params)
        while "method" in (message := self.read()):
            pass
        assert message["id"] == method
        return message

    def close(self):
        self.lines.close()
        self.socket.close()


@pytest.fixture
def name(box):
    return box.detach(flags=["--name", "box"])


def is_well(box, name):
    return box.cli("exec", name, "--", "echo", "well").stdout == "well\n"


def test_a_client_spawns_with_any_bytes_and_hears_of_the_end(box, name):
    reader, writer = os.pipe()
    client = Client(box, name)
    assert client.ask("status")["result"]["state"] == "running"
    result = client.ask("spawn", [reader, writer, writer], arguments=["sh", "-c", 'echo "$0$A"; exit 3', [255, 65]],
                        environment=["A=é"])["result"]
    assert (result["exit_code"], result["reason"], os.read(reader, 99)) == (3, "exited", b"\xffA\xc3\xa9\n")
    client.send("wait")
    client.socket.shutdown(socket.SHUT_WR)
    assert Client(box, name).ask("stop")["result"]["exit_code"] == 0 == client.read()["result"]["exit_code"]


@pytest.mark.parametrize("method, params, code", [
    ("status", {"version": 2}, 1), ("resume", {}, 2), ("signal", {"signal": 15}, 2), ("dance", {}, -32601),
    ("status", {"more": 1}, -32602), ("signal", {"signal": 99}, -32602), ("stop", {"grace_seconds": -1}, -32602),
    ("limits", {"tasks": 0}, -32602), ("spawn", {"arguments": []}, -32602), ("spawn", {"arguments": [[0]]}, -32602),
    ("spawn", {"arguments": ["true"], "main": True}, -32602),
    ("spawn", {"arguments": ["true"], "identity": {}}, -32602),
    ("spawn", {"arguments": ["true"], "environment": ["A"]}, -32602),
])
def test_a_bad_request_gets_an_error_and_the_connection_goes_on(box, name, method, params, code):
    client = Client(box, name)
    with open(os.devnull) as nothing:
        assert client.ask(method, [nothing.fileno()] * 3, **params)["error"]["code"] == code
    assert "result" in client.ask("stats")


def test_rubbish_harms_nothing(box, name):
    client = Client(box, name)
    for line, code in (b"\xff\0{", -32700), (b"[" * 100000, -32700), (b"[]", -32600), (b'{"id":1}', -32600):
        client.socket.sendall(line + b"\n")
        assert client.read()["error"]["code"] == code
    with pytest.raises(ConnectionError):
        for _ in range(100):
            client.socket.sendall(b"x" * (1 << 20))
    assert is_well(box, name)


def test_clients_that_stall_hold_up_nobody(box, name):
    (box.home / "notes").write_text("private")
    silent, halfway, deaf, watcher = (Client(box, name) for _ in range(4))
    halfway.socket.sendall(b'{"jsonrpc":')
    for _ in range(5000):
        deaf.send("status")
    watcher.send("watch")
    script = "for i in $(seq 20000); do : <~/notes; done 2>/dev/null; echo done"
    assert box.cli("exec", name, "--", "bash", "-c", script).stdout == "done\n"
    assert box.cli("stop", name).returncode == 0 and silent.lines.read() == b""


def test_a_crowd_of_clients_leaves_the_sandbox_its_descriptors(box):
    box.prefix = ["prlimit", "--nofile=256"]
    name = box.detach("sh", "-c", "while cat /proc/self/maps >/dev/null; do sleep .01; done")
    crowd = [Client(box, name) for _ in range(300)]
    assert "takes no more" in crowd[-1].read()["error"]["message"]
    assert crowd[0].ask("status")["result"]["state"] == "running"
    for client in crowd:
        client.close()
    until(lambda: is_well(box, name))


def test_a_client_that_dies_takes_only_its_command(box, name):
    reader, writer = os.pipe()
    client = Client(box, name)
    client.send("spawn", [writer] * 3, arguments=["sleep", "600"])
    assert client.read()["method"] == "started"
    os.close(writer)
    client.close()
    assert os.read(reader, 1) == b"" and is_well(box, name)


def test_another_user_is_kept_out_whatever_the_modes(box, name):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    path = box.state / "agentsentry/sandboxes" / name / "control"
    assert box.host("python3", "-c", CONNECT, path).stdout == "answer\n"
    box.drops_root = False
    assert box.host("python3", "-c", CONNECT, path, user=12345).stdout == "closed\n"
    for part in path, *path.parents[:3]:
        part.chmod(0o777)
    assert box.host("python3", "-c", CONNECT, path, user=12345).stdout == "closed\n"
    box.drops_root = True


def test_a_guest_is_kept_out_whatever_it_is_granted(box, name):
    path = box.state / "agentsentry/sandboxes" / name / "control"
    assert box.cli("exec", name, "--", "python3", "-c", CONNECT, path).stdout == "closed\n"
    for volume, inside in (f"{path}:/control", "/control"), (f"{path.parent}:/folder", "/folder/control"):
        assert box.run("python3", "-c", CONNECT, inside, flags=["-v", volume]).stdout == "closed\n"
