#!/usr/bin/env python3
"""Measure a large download, loopback throughput and redis-benchmark: natively, under agentsentry and under gVisor.

usage: network.py [--runs N] [--runsc PATH] AGENTSENTRY

Needs root, for a network namespace of its own and for gVisor, and curl, iproute2, nginx and redis. Each figure is
the median of the runs, taken in turns and timed inside the guest, so start-up is not counted.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp"}
PORT = 8080
NGINX = f"""daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; sendfile on; server {{ listen 127.0.0.1:{PORT}; root .; }} }}"""
LOOPBACK = """
import os, socket, time
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    sender, block = socket.create_connection(listener.getsockname()), bytes(128 << 10)
    for _ in range(8192):
        sender.sendall(block)
    os._exit(0)
receiver, room, total = listener.accept()[0], bytearray(128 << 10), 0
start = time.perf_counter()
while size := receiver.recv_into(room):
    total += size
print(total / (time.perf_counter() - start) / 1e6)
"""
REDIS = """redis-server --save '' >/dev/null & until redis-cli ping >/dev/null 2>&1; do sleep 0.05; done
redis-benchmark -t get -n 50000 --csv | awk -F'"' '/GET/ {print $4}'; kill $!"""
DOWNLOAD = f"curl -sSf -o /dev/null -w '%{{speed_download}}' 127.0.0.1:{PORT}/blob | awk '{{print $1 / 1e6}}'"

# Each command prints its own figure. Only the download leaves the sandbox.
JOBS = {
    "download of 1 GiB, MB/s": (["sh", "-c", DOWNLOAD], True),
    "loopback TCP, MB/s": (["python3", "-c", LOOPBACK], False),
    "redis-benchmark GET, requests/s": (["sh", "-c", REDIS], False),
}


def under_gvisor(runsc: str, scratch: Path, command: list[str], leaves: bool) -> list[str]:
    """Its own network stack for loopback, and for the download its fastest way out, the host's stack."""
    bundle = Path(tempfile.mkdtemp(dir=scratch))
    namespaces = ["pid", "ipc", "uts", "mount"] + ["network"] * (not leaves)
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.0", "root": {"path": "/", "readonly": True},
        "process": {"args": command, "cwd": "/tmp", "user": {"uid": 0, "gid": 0},
                    "env": [f"{name}={value}" for name, value in ENV.items()]},
        "mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/tmp", "type": "tmpfs"}],
        "linux": {"namespaces": [{"type": kind} for kind in namespaces]}}))
    return [runsc, f"--root={bundle}/state", f"--network={'host' if leaves else 'none'}", "--ignore-cgroups",
            "run", "-bundle", str(bundle), "bench"]


def start_web_server(scratch: Path) -> subprocess.Popen[bytes]:
    (scratch / "nginx.conf").write_text(NGINX)
    with open(scratch / "blob", "wb") as blob:
        blob.truncate(1 << 30)
    server = subprocess.Popen(["nginx", "-e", "stderr", "-p", str(scratch), "-c", "nginx.conf"], env=ENV)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return server
        time.sleep(0.05)
    sys.exit("nginx did not start")


def measure(commands: dict[str, list[str]], scratch: Path, runs: int) -> dict[str, float]:
    figures: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            done = subprocess.run(command, cwd=scratch, env=ENV | {"XDG_STATE_HOME": str(scratch / "state")},
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode or not done.stdout.strip():
                sys.exit(f"{name}: status {done.returncode}: {done.stderr[-300:]}")
            figures[name].append(float(done.stdout))
    return {name: statistics.median(values) for name, values in figures.items()}


def run_jobs(options: argparse.Namespace, scratch: Path) -> None:
    for title, (command, leaves) in JOBS.items():
        grant = ["--allow-net", f"localhost:{PORT}"] * leaves
        commands = {"native": command,
                    "agentsentry": [options.agentsentry, "run", "--workspace-mode", "none", *grant, "--", *command]}
        if options.runsc:
            commands["gVisor"] = under_gvisor(options.runsc, scratch, command, leaves)
        figures = measure(commands, scratch, options.runs)
        print(f"{title:32}", *(f"{name} {value:7.0f}  " for name, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--runsc", type=os.path.abspath, help="gVisor's runtime; without it, gVisor is left out")
    parser.add_argument("agentsentry", type=os.path.abspath)
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("run this as root")
    if os.readlink("/proc/self/ns/net") == os.readlink(f"/proc/{os.getppid()}/ns/net"):
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], env=ENV, check=True)

    with tempfile.TemporaryDirectory() as folder:
        server = start_web_server(Path(folder))
        try:
            run_jobs(options, Path(folder))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
