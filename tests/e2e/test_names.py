"""How names are looked up: the host's resolv.conf and hosts file as glibc reads them, and DNS over TCP."""

import socket
import subprocess

import pytest
from net_mocks import NameServer, greeter, serve
from test_network import PRELUDE, allow, fetch_all, guest

pytest_plugins = ["net_mocks"]

ADDRESS = "203.0.113.5"
# With the namespace's own /etc/resolv.conf and /etc/hosts, in a folder that is named first.
WITH_FILES = ('mount --bind "$0/resolv.conf" /etc/resolv.conf && mount --bind "$0/hosts" /etc/hosts && '
              'mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf && exec "$@"')
LOOK_UP = """
import sys
for name in sys.stdin:
    print(fetch(name.strip(), 80), flush=True)
"""


@pytest.fixture
def etc(box, namespace):
    """The folder whose files stand in for the host's. ADDRESS greets on port 80."""
    folder = box.top / "etc"
    folder.mkdir()
    for name, text in ("resolv.conf", ""), ("hosts", ""), ("nsswitch.conf", "hosts: files dns\n"):
        (folder / name).write_text(text)
    box.prefix += ["unshare", "-m", "sh", "-c", WITH_FILES, str(folder)]
    serve(namespace.bind(ADDRESS, 80), greeter("reached"))
    return folder


def in_order(names):
    return list(dict.fromkeys(names))


@pytest.mark.parametrize("settings, name, known, env", [
    ("search a.test b.test", "db", "db.b.test", {}),
    ("search a.test", "db.staging", "db.staging.a.test", {}),
    ("search a.test\noptions ndots:2", "db.staging", "db.staging", {}),
    ("search a.test\noptions ndots:0", "db", "db.a.test", {}),
    ("search a.test\ndomain b.test c.test", "db", "db.c.test", {}),
    ("search " + " ".join(f"d{index}.test" for index in range(9)), "db", "db.d8.test", {}),
    ("search . a.test", "db", "db.a.test", {}),
    ("search a.test\noptions no-tld-query", "db", "db", {}),
    ("search a.test\n search b.test\n;search b.test", "db", "db.b.test", {}),
    ("search a.test", "db.x", "db.x.b.test", {"LOCALDOMAIN": "b.test", "RES_OPTIONS": "ndots:3"}),
])
def test_a_name_is_searched_for_as_glibc_does_it(box, namespace, etc, settings, name, known, env):
    server = NameServer(namespace, {known: [ADDRESS]}, port=53)
    (etc / "resolv.conf").write_text(f"nameserver 127.0.0.1\n{settings}\n")
    on_host = box.host(*box.prefix, "python3", "-c", PRELUDE + LOOK_UP, input=name, env=env).stdout.splitlines()
    asked_by_glibc, server.asked = in_order(server.asked), []
    assert fetch_all(box, [(name, 80)], *allow(name), env=env) == on_host
    assert in_order(server.asked) == asked_by_glibc != []


def test_a_name_that_the_guest_chose_reaches_no_search_domain(box, namespace, etc):
    server = NameServer(namespace, {"x.wild.a.test": [ADDRESS]}, port=53)
    (etc / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch a.test\noptions ndots:5\n")
    assert fetch_all(box, [("x.wild", 80)], *allow("*.wild")) == ["unknown name"]
    assert set(server.asked) == {"x.wild"}


def test_a_silent_server_is_passed_over_and_a_late_answer_counts(box, namespace, etc):
    silent = namespace.bind("127.0.0.2", 53, socket.SOCK_DGRAM)
    # It answers a question only when that is asked again, and then to where it first came from.
    NameServer(namespace, {"db.test": [ADDRESS]}, port=53, lags=True)
    (etc / "resolv.conf").write_text("nameserver 127.0.0.2\nnameserver 127.0.0.1\noptions timeout:1 attempts:5\n")
    assert fetch_all(box, [("db.test", 80)], *allow("db.test")) == ["reached"]
    assert b"\2db\4test" in silent.recv(999, socket.MSG_DONTWAIT)


def test_a_link_local_server_is_asked_in_its_zone(box, namespace, etc):
    NameServer(namespace, {"db.test": [ADDRESS]}, address="fe80::53", port=53)
    (etc / "resolv.conf").write_text("nameserver fe80::53%lo\n")
    assert fetch_all(box, [("db.test", 80)], *allow("db.test")) == ["reached"]


def test_use_vc_asks_over_tcp_alone(box, namespace, etc):
    server = NameServer(namespace, {"db.test": [ADDRESS]}, port=53)
    (etc / "resolv.conf").write_text("nameserver 127.0.0.1\noptions use-vc\n")
    assert fetch_all(box, [("db.test", 80)], *allow("db.test")) == ["reached"]
    assert server.datagram_count == 0


def test_a_running_sandbox_follows_the_hosts_files(box, namespace, etc):
    for index, address in enumerate(["127.0.0.1", "127.0.0.2", None]):
        serve(namespace.bind(f"203.0.113.1{index}", 80), greeter(f"place {index}"))
        if address:
            NameServer(namespace, {"db.test": [f"203.0.113.1{index}"]}, address=address, port=53)
    run = box.start("run", *allow("db.test"), "--", "python3", "-c", PRELUDE + LOOK_UP, stdin=subprocess.PIPE)
    for file, text, place in [("resolv.conf", "nameserver 127.0.0.1\n", 0),
                              ("resolv.conf", "nameserver 127.0.0.2\n", 1),
                              ("hosts", "203.0.113.12 db.test\n", 2), ("hosts", "", 1)]:
        (etc / file).write_text(text)
        print("db.test", file=run.stdin, flush=True)
        assert run.stdout.readline() == f"place {place}\n"


def test_a_guest_asks_over_tcp_when_an_answer_is_too_long_for_a_datagram(box, loopback):
    names = NameServer(loopback, {"long.test": [b"%3d" % index * 80 for index in range(100)]}, truncates=True)
    script = r"""
def query(number, name, kind):
    return struct.pack(">6H", number, 0x100, 1, 0, 0, 0) + name + struct.pack(">BHH", 0, kind, 1)
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.sendto(query(1, b"\4long\4test", 16), ("127.0.0.53", 53))
print("truncated" if udp.recv(512)[2] & 2 else "whole")

tcp = socket.create_connection(("127.0.0.53", 53))
queries = query(2, b"\4long\4test", 16), query(3, b"\5other\4test", 16), query(4, b"\x09localhost", 1) + bytes(9000)
stream = b"".join(struct.pack(">H", len(each)) + each for each in queries)
for piece in stream[:1], stream[1:9], stream[9:]:
    tcp.sendall(piece)
tcp.shutdown(socket.SHUT_WR)
reader, answers = tcp.makefile("rb"), []
while size := reader.read(2):
    number, flags, _, count = struct.unpack_from(">4H", reader.read(int.from_bytes(size, "big")))
    answers.append((number, flags & 15, count))
print(sorted(answers))
"""
    assert guest(box, script, *allow("long.test"), *names.flags) == ["truncated", "[(2, 0, 100), (3, 3, 0), (4, 0, 1)]"]
    assert set(names.asked) == {"long.test"}


def test_a_client_that_reads_no_answers_is_cut_off(box):
    script = r"""
query = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\x09localhost\0\0\1\0\1"
tcp = socket.create_connection(("127.0.0.53", 53))
try:
    tcp.sendall((struct.pack(">H", len(query)) + query) * 500000)
except ConnectionError:
    print("reset")
"""
    assert guest(box, script) == ["reset"]


def test_glibc_in_a_guest_can_ask_over_tcp(box, namespace):
    serve(namespace.bind(ADDRESS, 80), greeter("reached"))
    names = NameServer(namespace, dict.fromkeys(["db.test", "other.test"], [ADDRESS]))
    flags = [*allow("db.test"), *names.flags, "-e", "RES_OPTIONS=use-vc"]
    assert fetch_all(box, [("db.test", 80), ("other.test", 80)], *flags) == ["reached", "unknown name"]


def test_a_listed_name_for_loopback_is_the_sandboxs_own(box, namespace):
    serve(namespace.bind("127.0.0.1", 80), greeter("host"))
    script = """
print(fetch("shop.test", 80), fetch("gate.test", 80))
for name, address, family in ("shop.test", "127.0.0.1", socket.AF_INET), ("shop.test", "::1", socket.AF_INET6):
    server = socket.create_server((address, 80), family=family)
    client = socket.socket(family)
    client.connect((name, 80))
    print(server.accept()[1] == client.getsockname())
"""
    flags = ["--add-host", "shop.test:127.0.0.1", "--add-host", "shop.test:::1", "--add-host", "gate.test:host-gateway"]
    assert guest(box, script, *flags) == ["ECONNREFUSED unknown name", "True", "True"]
