"""What a grant lets out, what it does not, and what comes in through -p."""

import hashlib
import json
import os
import socket
import struct
import time

import pytest
from net_mocks import NameServer, Proxy, echo, greeter, port_of, serve, serve_datagrams

pytest_plugins = ["net_mocks"]

PRELUDE = """
import errno, os, select, socket, struct, time
def fetch(host, port, request=None):
    try:
        with socket.create_connection((host, port)) as connection:
            if request is not None:
                connection.sendall(request)
                connection.shutdown(socket.SHUT_WR)
            return connection.makefile().read()
    except socket.gaierror:
        return "unknown name"
    except OSError as error:
        return errno.errorcode[error.errno]
"""


def guest(box, script, *flags, **options):
    """Runs Python in a sandbox, and gives the lines that it printed."""
    done = box.run("python3", "-c", PRELUDE + script, flags=[str(flag) for flag in flags], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def fetch_all(box, targets, *flags, **options):
    return guest(box, f"for target in {targets!r}: print(fetch(*target))", *flags, **options)


def allow(*grants):
    return [word for grant in grants for word in ("--allow-net", grant)]


def denials_in(path):
    denials = json.loads(path.read_text())["denials"]
    return {(denial["operation"], denial["target"]): denial["hint"] for denial in denials}


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return port_of(probe)


def start_server(box, script, *flags):
    """Starts Python in a sandbox, and waits for its first line."""
    server = box.start("run", "--rm", "--quiet", *flags, "--", "python3", "-uc", PRELUDE + script)
    assert server.stdout.readline(), server.stderr.read()
    return server


def test_nothing_leaves_without_a_grant(box, namespace):
    serve(namespace.bind("203.0.113.5", 80), greeter("outside"))
    serve(namespace.bind("127.0.0.1", 8080), greeter("host"))
    names = NameServer(namespace, {"api.test": ["203.0.113.5"]})
    targets = [("api.test", 80), ("203.0.113.5", 80), ("localhost", 8080)]
    assert fetch_all(box, targets, *names.flags) == ["unknown name", "ENETUNREACH", "ECONNREFUSED"]
    assert names.asked == []


def test_grant_covers_its_name_and_port_and_no_query_leaves_for_another(box, namespace, platform):
    for port in 80, 81:
        serve(namespace.bind("203.0.113.5", port), greeter(f"port {port}"))
    every_name = ["api.test", "other.test", "a.b.wild.test", "wild.test", "notwild.test"]
    names = NameServer(namespace, dict.fromkeys(every_name, ["203.0.113.5"]))
    expected = {
        ("api.test", 80): "port 80", ("API.Test.", 80): "port 80", ("api.test", 81): "EACCES",
        ("203.0.113.5", 80): "EACCES", ("other.test", 80): "unknown name", ("secret.api.test", 80): "unknown name",
        ("a.b.wild.test", 81): "port 81", ("wild.test", 81): "unknown name", ("notwild.test", 81): "unknown name",
        ("absent.wild.test", 81): "unknown name", ("a.b.wild.test", 82): "ECONNREFUSED",
    }
    flags = [*allow("api.test:80", "*.wild.test"), *names.flags, "--platform", platform, "--result", box.top / "result"]
    assert fetch_all(box, list(expected), *flags) == list(expected.values())
    assert set(names.asked) == {"api.test", "a.b.wild.test", "absent.wild.test"}
    denials = denials_in(box.top / "result")
    assert "--allow-net api.test:81" in denials["connect", "api.test:81"]
    assert "--allow-net other.test" in denials["resolve", "other.test"]


def test_addresses_and_blocks_are_granted(box, namespace):
    addresses = ["203.0.113.5", "203.0.113.200", "2001:db8::5", "10.1.2.3"]
    for address in addresses:
        serve(namespace.bind(address, 80), greeter("hello"))
    targets = [(host, 80) for host in [*addresses, "::ffff:203.0.113.5", "::ffff:203.0.113.200", "db"]]
    flags = [*allow("203.0.113.0/25:80", "[2001:db8::5]:80", "10.1.2.3"), "--add-host", "db:10.1.2.3"]
    assert fetch_all(box, targets, *flags) == ["hello", "EACCES", "hello", "hello", "hello", "EACCES", "hello"]


def test_granted_name_that_resolves_inward_is_refused(box, namespace):
    for address in "127.0.0.1", "10.0.0.7", "169.254.7.7", "fd00::7":
        serve(namespace.bind(address, 80), greeter("inside"))
    inward = ["127.0.0.1", "0.0.0.0", "10.0.0.7", "169.254.7.7", "fd00::7", "::ffff:10.0.0.7", "64:ff9b::a00:7"]
    names = NameServer(namespace, {f"n{index}.test": [address] for index, address in enumerate(inward)})
    targets = [(name, 80) for name in names.records]
    flags = [*allow("*.test"), *names.flags]
    assert fetch_all(box, targets, *flags, "--result", box.top / "result") == ["EACCES"] * len(inward)
    assert "10.0.0.7" in denials_in(box.top / "result")["connect", "n2.test:80"]
    assert fetch_all(box, targets[:4], *flags, *allow("0.0.0.0/0")) == ["EACCES", "EACCES", "inside", "EACCES"]


def test_name_falls_back_to_its_next_address(box, namespace):
    namespace.bind("203.0.113.1", 80)
    silent = namespace.bind("203.0.113.2", 80)
    silent.listen(0)
    namespace.bind("203.0.113.2").connect(silent.getsockname())  # fills its backlog
    serve(namespace.bind("2001:db8::3", 80), greeter("third"))
    names = NameServer(namespace, {"many.test": ["10.0.0.1", "203.0.113.1", "203.0.113.2"],
                                   "mixed.test": ["203.0.113.2", "2001:db8::3"]}, truncates=True)
    serve(namespace.bind("203.0.113.4", 80), greeter("fourth"))
    names.records["many.test"].append("203.0.113.4")
    targets = [("many.test", 80), ("mixed.test", 80)]
    assert fetch_all(box, targets, *allow("*.test"), *names.flags) == ["fourth", "third"]


def test_resolver_relays_text_records_and_rejects_malformed_queries(box, loopback):
    names = NameServer(loopback, {"mail.test": [b"granted"], "other.test": [b"secret"]})
    script = r"""
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.connect(("127.0.0.53", 53))
head = struct.pack(">6H", 7, 0x100, 1, 0, 0, 0)
for question in b"\4MAIL\4test\0\0\x10\0\1", b"\5other\4test\0\0\x10\0\1", b"\xc0\x0c\0\1\0\1", b"\x3fshort":
    resolver.send(head + question)
    response = resolver.recv(999)
    print(response[1], response[3] & 15, b"MAIL" in response and response.endswith(b"granted"))
"""
    assert guest(box, script, *allow("mail.test"), *names.flags) == ["7 0 True", "7 3 False", "7 1 False", "7 1 False"]
    assert names.asked == ["mail.test"]


def test_one_port_of_the_hosts_loopback_is_lent(box, loopback):
    lent, kept = (port_of(serve(loopback.bind(), greeter(text))) for text in ("lent", "kept"))
    script = f"""
print(fetch("localhost", {lent}), fetch("127.0.0.1", {lent}), fetch("127.0.0.1", {kept}))
own = socket.create_server(("127.0.0.1", {kept}))
client = socket.create_connection(own.getsockname())
print(own.accept()[1] == client.getsockname())
"""
    assert guest(box, script, *allow(f"localhost:{lent}")) == ["lent lent ECONNREFUSED", "True"]


def test_udp_goes_only_where_it_is_granted(box, loopback):
    granted, other = (port_of(serve_datagrams(loopback.bind(kind=socket.SOCK_DGRAM), bytes.upper)) for _ in range(2))
    script = f"""
udp = socket.socket(type=socket.SOCK_DGRAM)
for text in b"first", b"", b"x" * 60000:
    udp.sendto(text, ("time.test", {granted}))
    answer, source = udp.recvfrom(65536)
    print(answer == text.upper(), source == (socket.gethostbyname("time.test"), {granted}))
try:
    udp.sendto(b"x", ("time.test", {other}))
except PermissionError:
    print("refused")
"""
    flags = [*allow(f"time.test:{granted}"), "--add-host", "time.test:127.0.0.1"]
    assert guest(box, script, *flags) == ["True True"] * 3 + ["refused"]


def test_host_network_reaches_all_but_link_local_and_listens_on_the_host(box, namespace):
    for address in "203.0.113.5", "10.0.0.7", "127.0.0.1", "169.254.7.7":
        serve(namespace.bind(address, 80), greeter("hello"))
    names = NameServer(namespace, {"any.test": ["10.0.0.7"], "near.test": ["169.254.7.7"]})
    targets = [(host, 80) for host in ("203.0.113.5", "any.test", "localhost", "169.254.7.7", "near.test")]
    assert fetch_all(box, targets, "--network", "host", *names.flags) == ["hello"] * 3 + ["EACCES"] * 2

    peer = namespace.bind("127.0.0.1", 7000, socket.SOCK_DGRAM)
    peer.settimeout(30)
    start_server(box, """
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("0.0.0.0", 7001))
udp.sendto(b"from my port", ("127.0.0.1", 7000))
listener = socket.create_server(("127.0.0.1", 8000))
print("ready")
listener.accept()[0].sendall(udp.recv(99))
""", "--network", "host", *names.flags)
    assert peer.recvfrom(99) == (b"from my port", ("127.0.0.1", 7001))
    peer.sendto(b"round trip", ("127.0.0.1", 7001))
    client = namespace.bind()
    client.connect(("127.0.0.1", 8000))
    assert client.recv(99) == b"round trip"


def test_host_unix_socket_carries_bytes_but_no_descriptors(box, loopback):
    def handle(connection):
        # The address is how a launcher's control socket tells a guest from its user.
        socket.send_fds(connection, [b"hello" if connection.getpeername() else b"who? "], [connection.fileno()])
        echo(connection)
    listener = socket.socket(socket.AF_UNIX)
    loopback.sockets.append(listener)
    listener.bind(str(box.top / "service"))
    serve(listener, handle)
    script = """
import threading
service = socket.socket(socket.AF_UNIX)
service.connect("/run/service")
print(*socket.recv_fds(service, 5, 1)[:2])
try:
    socket.send_fds(service, [b"x"], [0])
except PermissionError:
    print("refused")
data = os.urandom(3 << 20)
threading.Thread(target=lambda: (service.sendall(data), service.shutdown(socket.SHUT_WR))).start()
print(service.makefile("rb").read() == data)
"""
    assert guest(box, script, "-v", f"{box.top}/service:/run/service") == ["b'hello' []", "refused", "True"]


def test_company_proxy_is_used_and_never_shown(box, loopback):
    proxy = Proxy(loopback, "user:p@ss")
    direct = port_of(serve(loopback.bind(), greeter("direct")))
    names = NameServer(loopback, {"git.corp.test": ["127.0.0.1"]})
    url = f"http://user:p%40ss@127.0.0.1:{proxy.port}"
    script = rf"""
print(fetch("api.test", 443, b"bytes"), fetch("api.test", 22), fetch("git.corp.test", {direct}))
smuggled = b"GET /page HTTP/1.1\r\nHost: other.test\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n"
print(fetch("api.test", 80, smuggled).splitlines()[-1])
print(fetch("api.test", 80, b"TRACE / HTTP/1.1\r\n\r\n").split()[1])
print(socket.create_connection(("api.test", 443)).getpeername()[1], [n for n in os.environ if "proxy" in n.lower()])
"""
    flags = [*allow("api.test:443", "api.test:80", "git.corp.test", f"127.0.0.1:{direct}"), *names.flags]
    assert guest(box, script, *flags, env={"HTTPS_PROXY": url, "http_proxy": url, "NO_PROXY": "x, .corp.test"}) == [
        "tunnel bytes EACCES direct", "GET http://api.test/page HTTP/1.1", "501", "443 []"]
    assert set(names.asked) == {"git.corp.test"}
    assert not [request for request in proxy.requests if "api.test" not in request]


def test_proxy_that_fails_is_explained_without_its_address(box, loopback):
    proxy, closed = Proxy(loopback, "user:right"), port_of(loopback.bind())
    for port, words in (proxy.port, "another user name or password"), (closed, "cannot be reached"):
        done = box.run("bash", "-c", "</dev/tcp/api.test/443", flags=allow("api.test"),
                       env={"HTTPS_PROXY": f"user:wrong@127.0.0.1:{port}"})
        assert "Connection refused" in done.stderr and words in done.stderr
        assert "wrong" not in done.stderr and str(port) not in done.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_two_sandboxes_publish_the_same_port(box, address):
    ports = []
    for index in range(2):
        ports.append(free_port())
        start_server(box, f"""
listener = socket.create_server(("{address}", 8000), family=socket.AF_INET6 if ":" in "{address}" else socket.AF_INET)
print("ready")
client = listener.accept()[0]
client.sendall(client.makefile("rb").read() + b"{index}")
""", "-p", f"{ports[-1]}:8000")
    for index, port in enumerate(ports):
        with socket.create_connection(("127.0.0.1", port), 30) as client:
            client.sendall(b"sandbox ")
            client.shutdown(socket.SHUT_WR)
            assert client.makefile().read() == f"sandbox {index}"


def test_udp_port_is_published(box):
    port = free_port(socket.SOCK_DGRAM)
    start_server(box, """
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 53))
print("ready")
while True:
    text, source = udp.recvfrom(99)
    udp.sendto(text.upper(), source)
""", "-p", f"{port}:53/udp")
    for text in b"one", b"two":
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.settimeout(30)
            client.sendto(text, ("127.0.0.1", port))
            assert client.recv(99) == text.upper()


def test_bad_settings_are_refused_in_one_line(box, loopback):
    taken = port_of(serve(loopback.bind(), echo))
    for flags, env, words in [
        (allow("https://api.test"), {}, "not a URL"), (allow("api.test:0"), {}, "1 to 65535"),
        (["-p", "80:"], {}, "1 to 65535"), (["-p", f"{taken}:80"], {}, "already in use"),
        (allow("api.test"), {"HTTPS_PROXY": "socks5://user:secret@proxy.test"}, "only http://"),
    ]:
        done = box.run("true", flags=flags, env=env)
        assert (done.returncode, done.stderr.count("\n")) == (125, 1) and words in done.stderr, done.stderr
        assert "secret" not in done.stderr


def test_thousand_connections_lose_no_byte(box, loopback):
    port = port_of(serve(loopback.bind(), echo))
    script = f"""
import asyncio, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
async def echo(reader, writer):
    writer.write(await reader.read())
    writer.close()
async def exchange(reader, writer):
    data = os.urandom(20000)
    writer.write(data)
    writer.write_eof()
    return await reader.read() == data
async def main():
    inside = await asyncio.start_server(echo, "127.0.0.1", 1, backlog=1000)
    for port in {port}, 1:
        streams = await asyncio.gather(*(asyncio.open_connection("127.0.0.1", port) for _ in range(1000)))
        print(sum(await asyncio.gather(*(exchange(*stream) for stream in streams))))
asyncio.run(main())
"""
    assert guest(box, script, *allow(f"localhost:{port}")) == ["1000", "1000"]


def test_bad_peers_hold_up_only_their_own_sockets(box, loopback):
    def reset(connection):
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stalled, silent, deaf_resolver = loopback.bind(), loopback.bind(), loopback.bind(kind=socket.SOCK_DGRAM)
    stalled.listen()
    silent.listen(0)
    loopback.bind().connect(silent.getsockname())
    ports = [port_of(stalled), port_of(silent), port_of(serve(loopback.bind(), reset)),
             port_of(serve(loopback.bind(), greeter("served")))]
    script = rf"""
import threading
stalled, silent, resetting, good = {ports}
threading.Thread(target=fetch, args=("slow.test", 80), daemon=True).start()
waiting = socket.socket()
waiting.setblocking(False)
waiting.connect_ex(("127.0.0.1", silent))
stuffed = socket.create_connection(("127.0.0.1", stalled))
while select.select([], [stuffed], [], 0.1)[1]:
    stuffed.send(bytes(1 << 20), socket.MSG_DONTWAIT)
print(fetch("127.0.0.1", good), select.select([], [waiting], [], 0)[1])
victim = socket.create_connection(("127.0.0.1", resetting))
victim.send(b"x")
try:
    victim.recv(1)
except ConnectionResetError:
    print("reset")
"""
    flags = [*allow("slow.test", *(f"localhost:{port}" for port in ports)),
             "--dns", f"127.0.0.1:{port_of(deaf_resolver)}"]
    assert guest(box, script, *flags) == ["served []", "reset"]


def test_the_audit_log_has_connections_that_failed_or_were_given_up(box, loopback):
    closed, silent = loopback.bind(), loopback.bind()
    silent.listen(0)
    loopback.bind().connect(silent.getsockname())  # fills its backlog
    script = f"""
fetch("db.test", {port_of(closed)})
waiting = socket.socket()
waiting.setblocking(False)
waiting.connect_ex(("db.test", {port_of(silent)}))
os._exit(0)
"""
    guest(box, script, *allow("db.test"), "--add-host", "db.test:127.0.0.1", "--audit", box.top / "audit")
    entries = map(json.loads, (box.top / "audit").read_text().splitlines())
    assert [(entry["event"], entry["target"], entry["error"]) for entry in entries if "connect" in entry["event"]] == [
        ("connect_failed", f"db.test:{port_of(closed)}", "connection refused"),
        ("connect_failed", f"db.test:{port_of(silent)}", "given up")]
    assert f"connect db.test:{port_of(closed)} (connection refused)" in box.cli("report", box.top / "audit").stdout


def test_net_rate_slows_a_transfer_and_loses_nothing(box, loopback):
    data = os.urandom(1 << 19)
    port = port_of(serve(loopback.bind(), echo))
    (box.work / "data").write_bytes(data)
    script = f"""
import hashlib
connection = socket.create_connection(("127.0.0.1", {port}))
connection.sendfile(open("data", "rb"))
connection.shutdown(socket.SHUT_WR)
print(hashlib.sha256(connection.makefile("rb").read()).hexdigest())
"""
    start = time.monotonic()
    assert guest(box, script, *allow(f"localhost:{port}"), "--net-rate", "1m") == [hashlib.sha256(data).hexdigest()]
    assert time.monotonic() - start > 0.45


def test_tools_see_the_interfaces_and_who_listens(box):
    script = """
ip -o address; ip route
python3 -c 'import os, socket; listener = socket.create_server(("127.0.0.1", 4321)); os.system("ss -Hltnp")'
"""
    closed, opened = box.sh(script), box.sh(script, flags=allow("api.test"))
    assert "inet 127.0.0.1/8" in closed and "inet6 ::1/128" in closed and "eth0" not in closed
    assert "default via 198.18.0.1 dev eth0" in opened
    assert "127.0.0.1:4321" in closed and '"python3"' in closed
