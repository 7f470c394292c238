"""Does a little of everything that the sentry keeps state for, once for each line of input, and cleans up after it.

usage: mixed_load.py PORT VOLUME FIRST_MAPPINGS      PORT is that of an echo server on the host
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

PORT, VOLUME, FIRST_MAPPINGS = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
NAMES = 8  # they come round again, as the name cache is bounded but would take hours to fill
IN_ALL_EVENTS, IPC_RMID = 0xfff, 0
libc = ctypes.CDLL(None, use_errno=True)
libc.shmat.restype = ctypes.c_void_p


@contextlib.contextmanager
def closing(*descriptors):
    assert min(descriptors) >= 0
    yield descriptors
    for descriptor in descriptors:
        os.close(descriptor)


def files(number):
    for place in ".", "/tmp", "/dev/shm", VOLUME, os.environ["HOME"]:
        folder = Path(place, f"round-{number % NAMES}")
        (folder / "inner").mkdir(parents=True)
        with closing(libc.inotify_init()) as (watcher,), open(folder / "file", "w+b", buffering=0) as file:
            assert libc.inotify_add_watch(watcher, bytes(folder), IN_ALL_EVENTS) > 0
            file.write(b"x" * 70_000)
            fcntl.flock(file, fcntl.LOCK_EX)
            fcntl.lockf(file, fcntl.LOCK_EX, 10, 10)
            with mmap.mmap(file.fileno(), 0) as mapped:
                mapped[:5] = b"first"
            os.link(folder / "file", folder / "inner/linked")
            (folder / "pointer").symlink_to("moved/linked")
            (folder / "inner").rename(folder / "moved")
            assert (folder / "pointer").read_bytes()[:6] == b"firstx"
            shutil.rmtree(folder)
            assert os.read(watcher, 4096)
    Path("next").write_text(str(number))
    Path("next").rename("latest")
    assert [path.read_text() for path in Path("given").iterdir()] == ["given"] * 10


def processes(number):
    script = f"echo {number} | cat | (cat; ls /proc/self/fd >/dev/null); (setsid true &); cat /proc/$$/maps >/dev/null"
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"{number}\n"
    with subprocess.Popen(["sleep", "100"]) as sleeper, closing(os.pidfd_open(sleeper.pid)) as (pidfd,):
        assert "Name" in Path(f"/proc/{sleeper.pid}/status").read_text()
        for signo in signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL:
            sleeper.send_signal(signo)
        select.select([pidfd], [], [])
    with contextlib.suppress(FileNotFoundError):
        subprocess.run(["/no/such/program"])


def threads(number):
    with closing(*os.pipe()) as (reader, writer):
        readers = [threading.Thread(target=os.read, args=(reader, 1)) for _ in range(8)]
        for thread in readers:
            thread.start()
        os.write(writer, bytes(len(readers)))
        for thread in readers:
            thread.join()


def exchange(client, server):
    with select.epoll() as poller:
        poller.register(server, select.EPOLLIN)
        client.send(b"ping")
        assert poller.poll() and server.recv(9) == b"ping"
    client.send(b"never read")


def sockets(number):
    for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"\0round-{number}"):
        with socket.socket(family) as listener, socket.socket(family) as client, socket.socket(family) as unheard:
            listener.bind(address)
            listener.listen()
            client.connect(listener.getsockname())
            unheard.connect(listener.getsockname())
            with listener.accept()[0] as server:
                exchange(client, server)
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.connect(server.getsockname())
        exchange(client, server)
    near, far = socket.socketpair()
    with near, far:
        socket.send_fds(near, [b"a cycle"], [near.fileno(), far.fileno()])
    with socket.create_connection(("localhost", PORT)) as outside:
        outside.send(b"!")
        assert outside.recv(1) == b"!"
    with contextlib.suppress(socket.gaierror):
        socket.getaddrinfo("refused.invalid", 80)
    assert socket.if_nameindex()


def terminals(number):
    with closing(*os.openpty()) as (master, slave):
        os.write(master, b"typed\n")
        assert os.read(slave, 99) == b"typed\n"


def timers(number):
    signal.setitimer(signal.ITIMER_REAL, 0.0001)
    signal.sigwait([signal.SIGALRM])
    with closing(libc.timerfd_create(time.CLOCK_MONOTONIC, 0), os.eventfd(0)) as (timer, event):
        assert libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 100_000, 0, 100_000), None) == 0
        assert select.select([timer, event], [], [])[0] == [timer]


def map_memory_file():
    with closing(os.memfd_create("load")) as (memory,):
        os.ftruncate(memory, 1 << 20)
        with mmap.mmap(memory, 0) as mapped:
            mapped[-1] = 1


def shared_memory(number):
    map_memory_file()
    segment = libc.shmget(0, 1 << 16, 0o600)
    address = ctypes.c_void_p(libc.shmat(segment, None, 0))
    ctypes.memset(address, 1, 1 << 16)
    assert libc.shmctl(segment, IPC_RMID, None) == 0 and libc.shmdt(address) == 0


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
for _ in range(FIRST_MAPPINGS):
    map_memory_file()
for line in sys.stdin:
    for activity in files, processes, threads, sockets, terminals, timers, shared_memory:
        activity(int(line))
    print(line, end="", flush=True)
