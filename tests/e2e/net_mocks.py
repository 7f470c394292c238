"""Servers for the network tests. Each serves a socket that it is given: one on loopback, or one in a Namespace.

Tests import this module as well as loading its fixtures, hence PYTEST_DONT_REWRITE.
"""

import base64
import contextlib
import http.server
import ipaddress
import json
import socket
import struct
import subprocess
import threading

import pytest

A, TXT, AAAA = 1, 16, 28

# Runs inside the namespace, and sends back a socket bound there for each request.
BINDER = """
import json, socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
channel = socket.socket(fileno=0)
while request := channel.recv(999):
    address, port, kind = json.loads(request)
    subprocess.run(["ip", "address", "replace", address, "dev", "lo"], check=True)
    bound = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    bound.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND: a new IPv6 address takes a moment
    bound.bind((address, port, 0, 1) if ":" in address else (address, port))  # a link-local one is on lo
    socket.send_fds(channel, [b"."], [bound.fileno()])
    bound.close()
"""


class Loopback:
    """Makes sockets on the host's loopback, and closes them when the test ends."""

    def __init__(self):
        self.sockets = []

    def _bind(self, address, port, kind):
        bound = socket.socket(type=kind)
        bound.bind((address, port))
        return bound

    def bind(self, address="127.0.0.1", port=0, kind=socket.SOCK_STREAM):
        self.sockets.append(self._bind(address, port, kind))
        return self.sockets[-1]

    def close(self):
        for bound in self.sockets:
            with contextlib.suppress(OSError):
                bound.shutdown(socket.SHUT_RDWR)
            bound.close()


class Namespace(Loopback):
    """The same in a network namespace with no way out, where any address can be had. The box runs in it too."""

    def __init__(self, box):
        super().__init__()
        if box.host("unshare", "-rn", "true").returncode:
            pytest.skip("needs user namespaces")
        self.channel, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far_end:
            self.holder = subprocess.Popen(["unshare", "-rn", "/usr/bin/python3", "-c", BINDER], **box._options(
                {"stdin": far_end, "stderr": None, "env": {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}}))
        self.bind()
        box.prefix = ["nsenter", f"--target={self.holder.pid}", "--user", "--net", "--preserve-credentials"]

    def _bind(self, address, port, kind):
        self.channel.send(json.dumps([address, port, kind]).encode())
        return socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])

    def close(self):
        super().close()
        self.channel.close()
        self.holder.wait()


def in_background(function, *arguments):
    def run():
        with contextlib.suppress(OSError):  # the test has ended and closed the socket, or the peer has gone
            function(*arguments)
    threading.Thread(target=run, daemon=True).start()


def port_of(bound):
    return bound.getsockname()[1]


def serve(listener, handle):
    """Calls handle(connection) on a thread for each client."""
    def handle_and_close(connection):
        with connection:
            handle(connection)

    def accept():
        while True:
            in_background(handle_and_close, listener.accept()[0])
    listener.listen(2048)
    in_background(accept)
    return listener


def serve_datagrams(bound, answer):
    def run():
        while (received := bound.recvfrom(65536))[1]:
            bound.sendto(answer(received[0]), received[1])
    in_background(run)
    return bound


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def greeter(text):
    return lambda connection: connection.sendall(text.encode())


def serve_folder(listener, folder, tls=None):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    def handle(connection):
        with tls.wrap_socket(connection, server_side=True) if tls else connection as stream:
            Handler(stream, ("client", 0), None, directory=str(folder))
    return serve(listener, handle)


class NameServer:
    """`records` maps names to lists of addresses and of bytes (TXT). `asked` lists every name that was asked for."""

    def __init__(self, network, records, truncates=False, lags=False, address="127.0.0.1", port=0):
        self.records, self.asked, self.datagram_count = records, [], 0
        stream = serve(network.bind(address, port), self.answer_stream)
        in_background(self.answer_datagrams, network.bind(address, port_of(stream), socket.SOCK_DGRAM), truncates, lags)
        self.flags = ["--dns", f"{address}:{port_of(stream)}"]

    def answer_datagrams(self, bound, truncates, lags):
        first_askers = {}
        while (received := bound.recvfrom(999))[1]:
            query, asker = received
            self.datagram_count += 1
            if not lags or query in first_askers:
                bound.sendto(self.answer(query, truncates), first_askers.pop(query, asker))
            else:
                first_askers[query] = asker

    def answer_stream(self, connection):
        """Answers one question and hangs up, as simple servers do."""
        response = self.answer(connection.recv(999)[2:], False)
        connection.sendall(struct.pack(">H", len(response)) + response)

    def answer(self, query, truncated):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, (wanted,) = ".".join(labels), struct.unpack_from(">H", query, at + 1)
        self.asked.append(name)
        found = [(TXT, bytes([len(value)]) + value) if isinstance(value, bytes) else
                 (AAAA if ":" in value else A, ipaddress.ip_address(value).packed)
                 for value in self.records.get(name, [])]
        answers = [struct.pack(">HHHIH", 0xc00c, kind, 1, 60, len(data)) + data
                   for kind, data in found if kind == wanted and not truncated]
        flags = 0x8180 | 0x200 * truncated | 3 * (name not in self.records)
        return query[:2] + struct.pack(">5H", flags, 1, len(answers), 0, 0) + query[12:at + 5] + b"".join(answers)


class Proxy:
    """Tunnels to an echo service of its own, except to port 80, and answers other requests with their first line."""

    def __init__(self, network, credentials):
        self.header = "Proxy-Authorization: Basic " + base64.b64encode(credentials.encode()).decode()
        self.requests = []
        self.port = port_of(serve(network.bind(), self.handle))

    def handle(self, connection):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += connection.recv(1) or b"\r\n\r\n"
        first, *headers = head.decode().split("\r\n")
        self.requests.append(first)
        if self.header not in headers:
            connection.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        elif not first.startswith("CONNECT"):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + first.encode())
        elif ":80 " in first:
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        else:
            connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\ntunnel ")
            echo(connection)


@pytest.fixture
def loopback():
    with contextlib.closing(Loopback()) as network:
        yield network


@pytest.fixture
def namespace(box):
    with contextlib.closing(Namespace(box)) as network:
        yield network
