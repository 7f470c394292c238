"""agentsentry-oci as root on a private host: by itself, with cgroups and namespaces, and under ctr and Podman."""

import collections
import json
import re
import shutil
from pathlib import Path

import pytest
from engines import busybox_root, pack_image, private_host, require
from host_processes import until

IMAGE = "localhost/busybox:latest"
QUIETLY = ["sh", "-c", 'exec "$@" </dev/null >/dev/null 2>&1', "-"]  # a container keeps the streams of `create`


@pytest.fixture
def host():
    with private_host() as host:
        yield host


@pytest.fixture
def image(host):
    return pack_image(busybox_root(host.folder / "busybox"), IMAGE, host.folder)


def write_bundle(host, cgroup="/box", **resources):
    busybox_root(host.folder / "rootfs")
    (host.folder / "volume").mkdir()
    host.output(host.runtime, "spec")
    config = json.loads((host.folder / "config.json").read_text())
    config["process"] |= {"terminal": False, "args": ["sleep", "987"]}
    config["linux"] |= {"cgroupsPath": cgroup, "resources": resources}
    config["mounts"].append({"destination": "/var/run/volume", "source": "volume", "options": ["rbind"]})
    (host.folder / "config.json").write_text(json.dumps(config))


def test_engines_find_the_containers_tree_and_cgroup_through_its_pid(host):
    write_bundle(host, memory={"limit": 64 << 20})
    before = host.inventory()
    host.output(*QUIETLY, host.runtime, "run", "--detach", "--pid-file=pid", "box")
    pid = (host.folder / "pid").read_text()
    script = "echo copied >/run/volume/file && ! touch /file && ! touch /dev/file && ls /"
    assert host.output("nsenter", f"--target={pid}", "--mount", "/bin/sh", "-c", script).split() == [
        "bin", "dev", "etc", "proc", "run", "sys", "tmp", "var"]
    assert host.output(host.runtime, "exec", "box", "cat", "/var/run/volume/file") == "copied"
    assert "/box\n" in host.output("cat", f"/proc/{pid}/cgroup") + "\n"
    assert "give each container its own" in host.call(host.runtime, "create", "second").stderr
    host.output(host.runtime, "update", "--memory=128m", "box")
    figures = json.loads(host.output(host.runtime, "events", "--stats", "box"))["data"]
    assert 0 < figures["memory"]["usage"]["usage"] < figures["memory"]["usage"]["limit"] == 128 << 20
    host.output(host.runtime, "delete", "--force", "box")
    assert host.inventory() == before


def test_systemd_is_asked_for_a_scope_with_the_limits(host):
    require("dbus-daemon", "dbus-send")
    bus = host.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={host.folder}/bus"
    runtime = [host.runtime, "--systemd-cgroup"]
    write_bundle(host, "test.slice:oci:taken", memory={"limit": 64 << 20}, cpu={"quota": 50000, "cpus": "0"})
    assert "cannot reach the system's bus" in host.call(*runtime, "create", "box").stderr

    host.serve("dbus-daemon", "--session", f"--address={bus}")
    host.soon("test", "-S", "bus")
    host.serve("/usr/bin/python3", shutil.copy(Path(__file__).with_name("mock_systemd.py"), host.folder), bus)
    host.soon("dbus-send", f"--bus={bus}", "--print-reply", "--dest=org.freedesktop.systemd1", "/",
              "org.freedesktop.DBus.Peer.Ping")
    refusal = host.call(*runtime, "create", "box").stderr
    assert "systemd refused oci-taken.scope: Unit oci-taken.scope already exists" in refusal

    config = host.folder / "config.json"
    config.write_text(config.read_text().replace("oci:taken", "oci:box"))
    host.output(*QUIETLY, *runtime, "run", "--detach", "--pid-file=pid", "box")
    host.output(*runtime, "update", "--memory=-1", "--cpu-share=2048", "box")
    started, updated = map(json.loads, (host.folder / "python3.log").read_text().splitlines())
    unlimited = ["UInt64", 2**64 - 1]
    assert started == ["StartTransientUnit", "ssa(sv)a(sa(sv))", "oci-box.scope", "fail", {
        "PIDs": ["u", [int((host.folder / "pid").read_text())]], "Slice": ["String", "test.slice"],
        "Delegate": ["Boolean", 1], "DefaultDependencies": ["Boolean", 0],
        "CollectMode": ["String", "inactive-or-failed"], "MemoryMax": ["UInt64", 64 << 20], "TasksMax": unlimited,
        "CPUQuotaPerSecUSec": ["UInt64", 500000], "AllowedCPUs": ["y", [1]]}]
    assert updated == ["SetUnitProperties", "sba(sv)", "oci-box.scope", 1,
                       {"MemoryMax": unlimited, "CPUWeight": ["UInt64", 174]}]
    host.output(*runtime, "delete", "--force", "box")


def test_a_missing_libsystemd_is_named(host):
    write_bundle(host, "test.slice:oci:box")
    host.output("mount", "--bind", "/dev/null", "/usr/lib/x86_64-linux-gnu/libsystemd.so.0")
    assert "install libsystemd0" in host.call(host.runtime, "--systemd-cgroup", "create", "box").stderr


def test_only_a_seccomp_profile_needs_libseccomp(host):
    write_bundle(host)
    host.output("mount", "--bind", "/dev/null", "/usr/lib/x86_64-linux-gnu/libseccomp.so.2")
    host.output(*QUIETLY, host.runtime, "create", "box")
    host.output(host.runtime, "delete", "--force", "box")
    config = json.loads((host.folder / "config.json").read_text())
    config["linux"]["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    (host.folder / "config.json").write_text(json.dumps(config))
    assert "install the package libseccomp2" in host.call(host.runtime, "create", "box").stderr


def steps_of(host, *command):
    """Each syscall of a command that can change something, as strace's name for it and its count so far."""
    reads_only = {"execve", "mmap", "munmap", "mprotect", "brk", "close", "read", "pread64", "readlink", "newfstatat",
                  "fstat", "access", "lseek", "getdents64"}
    host.output(*QUIETLY, "strace", "-o", "calls", *command)
    counts = collections.Counter()
    for name, rest in re.findall(r"^(\w+)\((.*)", (host.folder / "calls").read_text(), re.MULTILINE):
        counts[name] += 1
        if name not in reads_only and "O_RDONLY" not in rest:
            yield name, counts[name]


@pytest.mark.long
@pytest.mark.parametrize("victim", ["create", "delete"])
def test_forced_delete_clears_up_after_a_kill_at_each_step(host, victim):
    require("strace")
    write_bundle(host, memory={"limit": 64 << 20}, pids={"limit": 20})
    create, delete = [host.runtime, "create", "--pid-file=pid", "box"], [host.runtime, "delete", "--force", "box"]
    before = host.inventory()
    steps = {"create": list(steps_of(host, *create)), "delete": list(steps_of(host, *delete))}[victim]
    kills = 0
    for name, count in steps:
        if victim == "delete":
            host.output(*QUIETLY, *create)
        kills += host.call(*QUIETLY, "strace", f"--inject={name}:signal=KILL:when={count}",
                           *(create if victim == "create" else delete)).returncode != 0
        host.output(*delete)
        assert host.output(host.runtime, "list", "--quiet") == "", (name, count)
        until(lambda: host.inventory() == before)
    assert kills > 10  # not all: how often a wait is repeated differs from run to run


def test_ctr_runs_a_container(host, image):
    require("containerd", "ctr")
    (host.folder / "containerd.toml").write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
    host.serve("containerd", "--config", "containerd.toml")
    host.soon("ctr", "version")
    host.output("ctr", "image", "import", image)
    done = host.call("ctr", "run", "--rm", "--runc-binary", host.runtime, IMAGE, "box", "sh", "-c", "uname -r; exit 7")
    assert done.returncode == 7 and "agentsentry" in done.stdout, done.stderr


@pytest.mark.long
def test_podman_runs_serves_and_copies(host, image):
    require("podman")
    podman = ["podman", "--network-config-dir", host.folder / "networks", "--cgroup-manager=cgroupfs",
              "--events-backend=file", "--runtime", host.runtime]
    host.output(*podman, "load", "-i", image)
    done = host.call(*podman, "run", "--rm", "-t", "--read-only", "--tmpfs=/bin", "--user=12", "--cap-add=CHOWN", IMAGE,
                     "sh", "-c", "uname -r; touch /tmp/x && chown 1 /tmp/x && exit 7")
    assert done.returncode == 7 and "agentsentry" in done.stdout, done.stdout + done.stderr

    host.output(*podman, "run", "-d", "--name=web", "-p", "127.0.0.1:8080:80", IMAGE, "httpd", "-f", "-h", "/tmp")
    page = host.folder / f"{host.folder.name}.html"
    page.write_text("page")
    host.output(*podman, "cp", page, "web:/tmp")
    assert not Path("/tmp", page.name).exists()
    assert host.output(*podman, "exec", "web", "cat", f"/tmp/{page.name}") == "page"
    assert host.soon("busybox", "wget", "-qO-", f"127.0.0.1:8080/{page.name}") == "page"
    host.output(*podman, "rm", "--force", "--time=0", "web")
    until(lambda: host.inventory()["processes"] == [])


@pytest.mark.long
def test_rootless_podman_runs_a_container(host, image):
    require("podman")
    host.output("sh", "-ec", "chmod -R a+rX .; install -d -o nobody /run/nobody /var/lib/nobody")
    podman = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=/var/lib/nobody",
              "XDG_RUNTIME_DIR=/run/nobody", "podman", "--storage-driver=vfs", "--cgroup-manager=cgroupfs",
              "--events-backend=file", "--runtime", host.runtime]
    host.output(*podman, "load", "-i", image)
    assert "agentsentry" in host.output(*podman, "run", "--rm", "--network=none", IMAGE, "uname", "-r")
