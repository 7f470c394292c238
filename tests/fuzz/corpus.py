"""Writes a target's first inputs: `corpus.py TARGET FOLDER`.

Targets that turn bytes into choices start from seeded random bytes, and the others from well-formed samples.
Inputs that once failed are kept in regressions/TARGET.
"""

import json
import random
import shutil
import struct
import sys
from pathlib import Path


def noise(count, longest):
    source = random.Random(count)
    return [source.randbytes(longest * (index + 1) // count) for index in range(count)]


def sessions(longest):
    """Only a replay takes the long ones whole: `run` cuts them short."""
    return noise(400, longest) + noise(8, 4096)


def elf():
    names = b"\0/lib/ld.so\0main\0"
    names_at = 64 + 4 * 56
    symbol_at = names_at + len(names)
    sections_at = symbol_at + 24
    size = sections_at + 2 * 64
    header = struct.pack("<4s5B7xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 0, 0, 3, 62, 1, 0x1000, 64, sections_at, 0, 64,
                         56, 4, 64, 2, 0)
    segments = [(1, 5, 0, 0x1000, 0, size, size + 99, 4096), (3, 4, names_at + 1, 0, 0, 11, 11, 1),
                (0x6474e551, 7, 0, 0, 0, 0, 0, 16), (0x6474e550, 4, 0, 0x1010, 0, 8, 8, 4)]
    sections = [(0, 2, 0, 0, symbol_at, 24, 1, 0, 8, 24), (0, 3, 0, 0, names_at, len(names), 0, 0, 1, 0)]
    program = b"".join([header, *(struct.pack("<IIQQQQQQ", *segment) for segment in segments), names,
                        struct.pack("<IBBHQQ", 12, 2, 0, 1, 0x1000, size),
                        *(struct.pack("<IIQQQQIIQQ", *section) for section in sections)])
    return [program, program + bytes(2000), program[:100], b"#! /bin/sh -e \nexit\n", b"#!" + b"x" * 300]


def dns():
    def message(name, kind, flags=0x100, records=()):
        labels = b"".join(bytes([len(label)]) + label for label in name.split(b".")) + b"\0"
        answers = (struct.pack(">HHHIH", 0xc00c, kind, 1, 60, len(data)) + data for kind, data in records)
        header = struct.pack(">6H", 1, flags, 1, len(records), 0, 0)
        return b"".join([header, labels, struct.pack(">HH", kind, 1), *answers])

    records = [(5, b"\1b\xc0\x0e"), (1, bytes([192, 0, 2, 1])), (28, bytes(16))]
    return [message(b"a.test", 1), message(b"A.Test", 28), message(b"1.2.0.192.in-addr.arpa", 12),
            message(b".".join([b"x" * 62] * 4), 16), message(b"a.test", 1, 0x8180, records),
            message(b"a.test", 1, 0x8183)]


def netlink():
    def message(kind, flags, body, attribute=0, value=b""):
        body += struct.pack("<HH", 4 + len(value), attribute) + value
        return struct.pack("<IHHII", 16 + len(body), kind, flags, 1, 0) + body

    dumps = [message(kind, 0x301, bytes(16)) for kind in (18, 22, 26, 30)]
    questions = [message(18, 5, bytes(16), 3, b"lo\0\0"), message(26, 1, b"\2" + bytes(11), 1, bytes([192, 0, 2, 1])),
                 message(26, 1, b"\12" + bytes(11), 1, bytes(15) + b"\1"), message(16, 5, bytes(16))]
    return [bytes([kind]) + b"".join(messages) for kind in (0, 1, 6) for messages in (dumps, questions)]


def http():
    return [b"GET /a?b HTTP/1.1\r\nHost: other.test\r\nAccept: */*\r\nProxy-Authorization: x\r\n\r\n",
            b"POST / HTTP/1.0\r\nContent-Length: 12\r\nConnection: keep-alive\r\n\r\n",
            b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", b"CONNECT other.test:80 HTTP/1.1\r\n\r\n"]


def terminal():
    return [bytes([choices]) + output for choices in (0, 1, 2, 0x71) for output in (
        "plain \u00dd \u009b \U0001f600\r\n\033[1;38:2::1:2:3m\033(0q\016\033[2;9r\033[3J\033c".encode(),
        b"\033[?1049;1003h\033[?25l\033=\033[>1u\033[=3;1u\033[<9u\033[>4;2m\033[5 q\033[4h\033[?1049l",
        b"\033[c\033[6n\033[?2026$p\033]11;?\033\\\033]4;7;?\a\033[21t\033[18t\005",
        b"\033]52;c;?\a\033P$qm\033\\\033_G\033\\\033kname\030\x9d2;title\x9c\xe2\x82")]


SECCOMP = {
    "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38, "architectures": ["SCMP_ARCH_X86_64"],
    "syscalls": [{"names": ["read", "exit"], "action": "SCMP_ACT_ALLOW", "includes": {"caps": ["CAP_KILL"]}},
                 {"names": ["socket"], "action": "SCMP_ACT_KILL", "excludes": {"arches": ["arm"], "minKernel": "4.8"},
                  "args": [{"index": 0, "value": 2**64 - 1, "valueTwo": 2, "op": "SCMP_CMP_MASKED_EQ"}]}],
}


def policy():
    return [json.dumps(sample).encode() for sample in (
        {"version": 1, "workspace": "folder", "workspace_mode": "read", "name": "one", "read_only": True,
         "volume": ["./folder:/in:ro"], "tmpfs": ["/t:size=1m,mode=1777"], "hide": ["**/*.pem"], "comment": [1]},
        {"show": [".env"], "hide": ["/a", "b"]},
        {"env": ["A=b", "PATH"], "env_file": ["folder/variables"], "workdir": "/w", "user": "1:2", "hostname": "h"},
        {"allow_net": ["*.a.test:443", "192.0.2.0/24", "[2001:db8::1]:80", "localhost:80"], "network": "none",
         "add_host": ["a.test:192.0.2.1"], "dns": ["192.0.2.53:53"], "publish": ["127.0.0.1:8080:80/udp"]},
        {"memory": "1.5g", "cpus": 0.5, "pids_limit": 9, "ulimit": ["nofile=64:128"], "timeout": "1m30s",
         "disk_limit": 4096, "net_rate": "1k", "output_limit": "2MB", "platform": "ptrace"},
        {"cap_add": ["CHOWN"], "cap_drop": ["ALL"], "security_opt": ["no-new-privileges", "seccomp=policy"]},
        {"trace": "file,!read", "inject": ["mkdir:error=ENOSPC:when=3+2"], "decoy": ["~/.netrc"], "on_finding": "kill"},
        SECCOMP)]


def oci_config():
    process = {"args": ["sh"], "cwd": "/", "env": ["A=b"], "user": {"uid": 0, "gid": 0}}
    namespaces = [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]
    least = {"ociVersion": "1.0.2", "root": {"path": "rootfs"}, "process": process, "linux": {"namespaces": namespaces}}
    mounts = [{"destination": "/proc", "type": "proc"}, {"destination": "/dev/pts", "type": "devpts"},
              {"destination": "/t", "type": "tmpfs", "options": ["mode=755", "size=10%", "uid=1", "noexec"]},
              {"destination": "/v", "type": "bind", "source": "volume", "options": ["rbind", "ro"]}]
    resources = {"memory": {"limit": 1 << 30, "swap": -1}, "cpu": {"quota": 5000, "period": 10000, "shares": 2},
                 "pids": {"limit": 9}, "devices": [{"allow": False, "access": "rwm"}]}
    return [json.dumps(least | more).encode() for more in (
        {},
        {"mounts": mounts, "hostname": "h", "annotations": {"agentsentry.allow-net": "a.granted.test,192.0.2.1:443"}},
        {"process": process | {"terminal": True, "consoleSize": {"height": 1, "width": 2}, "noNewPrivileges": True,
                               "user": {"uid": 1, "gid": 1, "umask": 18, "additionalGids": [2]},
                               "capabilities": {"bounding": ["CAP_KILL"], "ambient": None},
                               "rlimits": [{"type": "RLIMIT_CORE", "soft": 1, "hard": 2**64 - 1}]}},
        {"linux": {"namespaces": namespaces, "resources": resources, "seccomp": SECCOMP, "maskedPaths": ["/etc/passwd"],
                   "readonlyPaths": ["/etc"], "sysctl": {"net.ipv4.ip_unprivileged_port_start": "0"}}},
        {"hooks": {"prestart": [{"path": "/bin/true", "args": ["true"], "env": [], "timeout": 1}]}})]


def control():
    def line(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"version": 1, **params}}
        return json.dumps(request, separators=(",", ":")).encode() + b"\n"

    own, other, streams, sentry_waits, hangs_up = 0, 1, 3 << 2, 1 << 5, 1 << 6
    identity = {"uid": 1, "gid": 1, "groups": [2], "umask": 18, "bounding": -1, "permitted": 0, "inheritable": 0,
                "ambient": 0, "no_new_privileges": True}
    main = (own | streams, line("spawn", arguments=["sh"], main=True))
    talks = (
        [(other, line("status") + line("stats") + line("input") + line("wait"))],
        [(other, line("status").replace(b'"id":1,', b"") + b'{"jsonrpc":"2.0","method":"wait"}\n[]\n{\n')],
        [main, (other, line("start")), (other, line("signal", signal=15, scope="group"))],
        [main, (other, line("limits", memory_bytes=1 << 30, millicpus=500, tasks=9)), (own | hangs_up, b"{")],
        [(other | streams, line("spawn", arguments=[[255, 1]], environment=["TOKEN=b"], directory="c", terminal=7))],
        [(other | streams, line("spawn", arguments=["a"], identity=identity)), (other, line("signal", signal=9))],
        [(other | streams, line("spawn", arguments=["a"], user="1:2", timeout_seconds=1.5, detach=True, orphans=True))],
        [(other | sentry_waits, line("pause")), (other, line("resume")[:20]), (other, line("resume")[20:])],
        [main, (other, line("watch")), (other + 1, line("stop", grace_seconds=0.5))])
    return [bytes([kind]) + b"\xff".join(bytes([choices]) + text for choices, text in talk)
            for kind in (0, 1, 2) for talk in talks]


def secrets():
    texts = (
        b"PORT=1\nexport KEY=\"a b\" # password=c\n#OLD=d\nURL=pg://me:e@h:1/d?key=f,https://h/0a1B2c3D4e\nG='h\ni'\n",
        b"[remote \"o\"]\n\turl = https://me:a@h/r\n//h/:_authToken=b\nmachine h login me password c\n",
        b'a:\n  password: |\n    b\n{"auth": "c", "args": ["--token", "d"]}\n<secret>e</secret>\ntoken = """f"""',
        b'{"a": {"token": 1234567, "ids": [1e9, "--key", "b\\"c"]},\n "d": "x password=\\"e\\" p://f:g@h/?key=i\\n"}',
        b"A=(\n b 'c' # d\n)\nif e; then F=g; fi\n",
        b"-----BEGIN PRIVATE KEY-----\nYQ==\n-----END PRIVATE KEY-----\n",
        b"DIRC\0\0\0\4\0\0\0\1" + bytes(60) + b"\0\1\0a\0" + bytes(20))
    return [bytes([syntax]) + text + b"\xff\x10\0\5\0\nB=\"" for text in texts for syntax in range(5)]


SEEDS = {
    "terminal": terminal, "secrets": secrets, "control": control,
    "dns": dns, "elf": elf, "http": http, "netlink": netlink, "oci_config": oci_config, "policy": policy,
    "file_gofer": lambda: sessions(192), "held_changes": lambda: sessions(640), "launcher": lambda: sessions(256),
    "copy": lambda: noise(200, 400), "net_gofer": lambda: sessions(96), "syscalls": lambda: noise(12, 24576),
}

if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    for number, seed in enumerate(SEEDS[target]()):
        (folder / f"seed-{number}").write_bytes(seed)
    for path in (Path(__file__).parent / "regressions" / target).glob("*"):
        shutil.copy(path, folder)
