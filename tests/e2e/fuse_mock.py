"""A read-only FUSE filesystem that holds up the requests which a test names. Mounting it takes root."""

import errno
import os
import select
import stat
import struct
import threading

OPERATIONS = {1: "lookup", 2: "forget", 3: "getattr", 14: "open", 15: "read", 17: "statfs", 18: "release", 26: "init",
              27: "opendir", 28: "readdir", 29: "releasedir", 36: "interrupt", 42: "batch_forget"}
UNANSWERED = {"forget", "interrupt", "batch_forget"}
PARALLEL_DIROPS, DIRECT_IO = 1 << 18, 1


class FuseMock:
    """`files` maps paths to bytes. The kernel is told to cache nothing."""

    def __init__(self, files):
        self.files = files
        self.paths = [None, ""] + sorted({path.rsplit("/", depth)[0] for path in files for depth in range(9)})
        self.holds = lambda operation, path: False
        self.delay = 0  # of every answer, in seconds
        self.held = []
        self.is_holding = threading.Event()
        self.lock = threading.Lock()
        self.fd = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        self.is_closed = threading.Event()
        self.thread = threading.Thread(target=self._serve)
        self.thread.start()

    def mounting(self, folder):
        """Words that run a command in a mount namespace with this at `folder`. It must inherit `fd`."""
        options = f"fd={self.fd},rootmode=40000,user_id=0,group_id=0,allow_other"
        script = f'mount -i -t fuse -o {options} mock "$0" && cd "$PWD" && exec "$@" {self.fd}>&-'
        return ["unshare", "-m", "bash", "-c", script, str(folder)]

    def release(self):
        with self.lock:
            self.holds = lambda operation, path: False
            while self.held:
                self._answer(*self.held.pop(0))

    def close(self):
        self.is_closed.set()
        self.thread.join()
        os.close(self.fd)

    def _serve(self):
        while not self.is_closed.is_set():
            try:
                request = os.read(self.fd, 1 << 20)
            except BlockingIOError:
                select.select([self.fd], [], [], 0.05)
                continue
            except OSError:  # it is not mounted yet, or not any more
                self.is_closed.wait(0.005)
                continue
            _, code, unique, node = struct.unpack_from("IIQQ", request)
            operation, body, path = OPERATIONS.get(code), request[40:], self.paths[node]
            if operation == "lookup":
                path = os.path.join(path, body.rstrip(b"\0").decode())
            if operation in UNANSWERED:
                continue
            self.is_closed.wait(self.delay)
            with self.lock:
                if self.holds(operation, path):
                    self.held.append((unique, operation, path, body))
                    self.is_holding.set()
                else:
                    self._answer(unique, operation, path, body)

    def _answer(self, unique, operation, path, body):
        result = self._result(operation, path, body)
        error, data = (result, b"") if isinstance(result, int) else (0, result)
        try:
            os.write(self.fd, struct.pack("IiQ", 16 + len(data), -error, unique) + data)
        except FileNotFoundError:  # its caller has gone
            pass

    def _attributes(self, path):
        mode = stat.S_IFREG | 0o644 if path in self.files else stat.S_IFDIR | 0o755
        size = len(self.files.get(path, b""))
        return struct.pack("6Q10I", self.paths.index(path), size, size // 512, 1, 1, 1, 0, 0, 0,
                           mode, 1, 0, 0, 0, 4096, 0)

    def _entries(self, folder, start):
        entries = b""
        for number, path in enumerate(self.paths):
            if number > start and path and os.path.dirname(path) == folder:
                name = os.path.basename(path).encode()
                entries += struct.pack("QQII", number, number, len(name), 0) + name + bytes(-len(name) % 8)
        return entries

    def _result(self, operation, path, body):
        if operation == "init":
            return struct.pack("4IHHI", 7, 31, 0, PARALLEL_DIROPS, 16, 16, 1 << 17).ljust(64, b"\0")
        if path not in self.paths:
            return errno.ENOENT
        if operation == "lookup":
            return struct.pack("4Q2I", self.paths.index(path), 0, 0, 0, 0, 0) + self._attributes(path)
        if operation == "getattr":
            return bytes(16) + self._attributes(path)
        if operation in ("open", "opendir"):
            return struct.pack("QII", 0, DIRECT_IO if operation == "open" else 0, 0)
        if operation in ("read", "readdir"):
            _, offset, size = struct.unpack_from("QQI", body)
            return self.files[path][offset:offset + size] if operation == "read" else self._entries(path, offset)
        if operation == "statfs":
            return struct.pack("5Q3I", 0, 0, 0, 0, 0, 4096, 255, 4096).ljust(80, b"\0")
        return b"" if operation in ("release", "releasedir") else errno.ENOSYS
