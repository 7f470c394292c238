"""agentsentry-oci, driven as an engine drives runc, by an ordinary user. test_docker.py has a real engine."""

import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from engines import BUILT, busybox_root
from host_processes import descendants, is_alive, until

IDLE = "trap 'exit 3' TERM; touch /ready; while :; do sleep 1 & wait $!; done"


class Runtime:
    """A bundle with busybox, and a --root of its own."""

    def __init__(self, box, program):
        self.box, self.root, self.rootfs = box, box.state / "oci", box.work / "rootfs"
        self.command = [program, "--root", self.root]
        busybox_root(self.rootfs)
        (self.rootfs / "etc/passwd").write_text(f"me:x:{box.uid}:{box.uid}::/home/me:/bin/sh\n")
        assert self.call("spec").returncode == 0
        self.config = json.loads((box.work / "config.json").read_text())
        self.config["process"] |= {"terminal": False, "user": {"uid": box.uid, "gid": box.uid}}
        self.config["root"]["readonly"] = False
        self.config["linux"]["namespaces"] = [{"type": "pid"}]

    def call(self, *arguments, **options):
        return self.box.host(*self.command, *arguments, **options)

    def write(self, script):
        self.config["process"]["args"] = ["sh", "-c", script] if isinstance(script, str) else script
        (self.box.work / "config.json").write_text(json.dumps(self.config))

    def run(self, script, before=()):
        self.write(script)
        return self.call(*before, "run", "box")

    def create(self, script, *flags):
        """The container keeps the streams of `create`, so they must not be pipes that we wait on."""
        self.write(script)
        with open(self.box.top / "output", "w") as output:
            done = self.call("create", *flags, "box", stdout=output, stderr=output)
        assert done.returncode == 0, (self.box.top / "output").read_text()

    def idle(self):
        self.create(IDLE)
        assert self.call("start", "box").returncode == 0
        until((self.rootfs / "ready").exists)

    def state(self):
        return json.loads(self.call("state", "box").stdout)

    def leftovers(self):
        return list(self.root.iterdir()) if self.root.exists() else []


@pytest.fixture
def oci(box, program):
    copy = Path(program).with_name("agentsentry-oci")
    if not copy.exists():
        shutil.copy(f"{BUILT}-oci", copy)
    runtime = Runtime(box, copy)
    yield runtime
    runtime.call("delete", "--force", "box")


def test_run_gives_the_process_its_settings_and_its_status(oci):
    oci.config["process"] |= {"cwd": "/made/up", "env": ["PATH=/bin", "A=b"]}
    oci.config["process"]["rlimits"].append({"type": "RLIMIT_CORE", "soft": 0, "hard": 2**64 - 1})
    done = oci.run("echo $$ $A $PWD $HOME $(hostname) $(ulimit -n); echo kept >file; exit 7")
    assert (done.returncode, done.stdout) == (7, "1 b /made/up /home/me sandbox 1024\n")
    assert (oci.rootfs / "made/up/file").read_text() == "kept\n"
    assert oci.leftovers() == []


def test_container_goes_through_its_states(oci):
    oci.create(IDLE, "--pid-file", "pid")
    assert oci.state()["status"] == "created" and not (oci.rootfs / "ready").exists()
    assert oci.state()["pid"] == int((oci.box.work / "pid").read_text())
    assert "already exists" in oci.call("create", "box").stderr
    for command, status in ("start", "running"), ("pause", "paused"), ("resume", "running"):
        assert oci.call(command, "box").returncode == 0
        assert oci.state()["status"] == status
    assert oci.call("start", "box").returncode == oci.call("delete", "box").returncode == 1
    assert [entry["id"] for entry in json.loads(oci.call("list", "--format", "json").stdout)] == ["box"]

    until((oci.rootfs / "ready").exists)
    guests = json.loads(oci.call("ps", "--format", "json", "box").stdout)
    assert IDLE in Path(f"/proc/{guests[0]}/cmdline").read_text()
    assert oci.call("kill", "box", "SIGTERM").returncode == 0
    until(lambda: oci.state()["status"] == "stopped")
    assert "container not running" in oci.call("kill", "box", "9").stderr
    assert oci.call("delete", "box").returncode == oci.call("delete", "--force", "box").returncode == 0
    assert "does not exist" in oci.call("state", "box").stderr


def test_exec_runs_as_another_user_in_the_same_kernel(oci):
    oci.idle()
    done = oci.call("exec", "-u", "12:34", "-e", "A=b", "--cwd", "/etc", "box", "sh", "-c",
                    "echo $(id -u) $(id -g) $A $PWD $(cat /proc/1/comm); exit 5")
    assert (done.returncode, done.stdout) == (5, "12 34 b /etc sh\n")
    assert oci.call("exec", "-g", "56", "box", "id", "-G").stdout.split() == [str(oci.box.uid), "56"]
    assert oci.call("exec", "box", "no-such-program").returncode == 127


def test_killing_the_stand_in_ends_the_guest(oci):
    oci.idle()
    oci.call("exec", "--detach", "--pid-file", "pid", "box", "sleep", "987",
             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until(lambda: "sleep 987" in oci.call("ps", "box").stdout)
    os.kill(int((oci.box.work / "pid").read_text()), signal.SIGKILL)
    until(lambda: "sleep 987" not in oci.call("ps", "box").stdout)


def test_terminal_goes_over_the_console_socket(oci):
    oci.config["process"] |= {"terminal": True, "consoleSize": {"height": 31, "width": 101}}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(oci.box.work / "console"))
        listener.listen()
        oci.create("tty; stty size; read line", "--console-socket", "console")
        master = socket.recv_fds(listener.accept()[0], 100, 1)[1][0]
    oci.call("start", "box")
    shown = b""
    while b"101" not in shown:
        shown += os.read(master, 100)
    os.close(master)
    assert shown.split() == [b"/dev/pts/0", b"31", b"101"]


def test_mounts_masks_and_read_only_paths(oci):
    for name in "volume", "rootfs/secret", "rootfs/frozen":
        (oci.box.work / name).mkdir()
        (oci.box.work / name / "file").write_text(name)
    oci.config["mounts"] += [
        {"destination": "/data", "type": "tmpfs"},
        {"destination": "/data", "source": "volume", "options": ["rbind", "rw"]},
        {"destination": "/etc/one", "source": "volume/file", "options": ["bind", "ro"]},
    ]
    oci.config["linux"] |= {"maskedPaths": ["/secret", "/proc/kcore", "/etc/passwd"], "readonlyPaths": ["/frozen"]}
    done = oci.run("cat /etc/one /etc/passwd /frozen/file; touch /data/new; test ! -e /secret/file && "
                   "! touch /frozen/new && ! touch /etc/one")
    assert (done.returncode, done.stdout) == (0, "volumerootfs/frozen"), done.stderr
    assert (oci.box.work / "volume/new").exists()


def test_mount_points_are_made_in_the_root_where_its_links_lead(oci):
    (oci.box.work / "volume").mkdir()
    shutil.copy(shutil.which("busybox"), oci.box.work / "volume")
    (oci.rootfs / "etc/kept").write_text("kept")
    oci.config["mounts"] += [
        {"destination": "/var/run/app/data", "source": "volume", "options": ["rbind", "noexec"]},
        {"destination": "/etc", "type": "tmpfs", "options": ["tmpcopyup"]},
    ]
    oci.config["linux"]["maskedPaths"] = ["/proc/cpuinfo"]
    done = oci.run("echo beside >/run/app/file && touch /etc/new && cat /etc/kept /proc/cpuinfo && "
                   "/run/app/data/busybox true")
    assert (done.returncode, done.stdout) == (126, "kept"), done.stderr
    assert (oci.rootfs / "run/app/file").read_text() == "beside\n" and not (oci.rootfs / "etc/new").exists()


def test_ambient_capabilities_reach_an_ordinary_user(oci):
    sets = "bounding", "permitted", "effective", "inheritable", "ambient"
    oci.config["process"]["user"] = {"uid": 12, "gid": 12}
    oci.config["process"]["capabilities"] = dict.fromkeys(sets, ["CAP_CHOWN"]) | {"bounding": ["CAP_CHOWN", "CAP_KILL"]}
    done = oci.run("grep -E 'Cap(Eff|Bnd)' /proc/self/status")
    assert [int(mask, 16) for mask in done.stdout.split()[1::2]] == [0x1, 0x21]


def start_python(oci, script):
    """With the host's Python, and the volume /shared. Gives that folder."""
    shared = oci.box.work / "shared"
    (shared / "deep").mkdir(parents=True, exist_ok=True)
    oci.config["mounts"] += [{"destination": "/shared", "source": "shared", "options": ["rbind"]}] + [
        {"destination": path, "source": path, "options": ["rbind", "ro"]} for path in ("/usr", "/lib", "/lib64")]
    oci.config["process"]["cwd"] = "/shared/deep"
    oci.create(["/usr/bin/python3", "-c", f"import os, struct\nfrom socket import *\n{script}"])
    assert oci.call("start", "box").returncode == 0
    return shared / "deep"


def unix_socket(kind):
    opened = socket.socket(socket.AF_UNIX, kind)
    opened.settimeout(60)
    return opened


def test_host_reaches_sockets_that_are_bound_in_a_volume(oci):
    folder = start_python(oci, """if 1:
        os.umask(0o77)
        server, mailbox = socket(AF_UNIX), socket(AF_UNIX, SOCK_DGRAM)
        server.bind("stream"); server.listen(0); mailbox.bind("datagrams")
        for _ in range(3):
            with server.accept()[0] as client:
                uid = struct.unpack("3i", client.getsockopt(SOL_SOCKET, SO_PEERCRED, 12))[1]
                client.sendall(f"{uid} {mailbox.recv(99)} {mailbox.recv(99)}".encode())""")
    until((folder / "datagrams").is_socket)
    assert (folder / "stream").stat().st_mode & 0o777 == 0o700
    for _ in range(3):
        with unix_socket(socket.SOCK_STREAM) as client, unix_socket(socket.SOCK_DGRAM) as sender:
            client.connect(str(folder / "stream"))
            for word in b"one", b"two":
                sender.sendto(word, str(folder / "datagrams"))
            assert client.makefile().read() == f"{os.geteuid()} b'one' b'two'"


def test_guest_reaches_the_hosts_sockets_in_a_volume_and_loses_nothing_at_exit(oci):
    folder = oci.box.work / "shared/deep"
    folder.mkdir(parents=True)
    with unix_socket(socket.SOCK_STREAM) as server, unix_socket(socket.SOCK_DGRAM) as mailbox:
        server.bind(str(folder / "stream"))
        server.listen()
        mailbox.bind(str(folder / "datagrams"))
        start_python(oci, """if 1:
            sender, client = socket(AF_UNIX, SOCK_DGRAM), socket(AF_UNIX)
            sender.sendto(b"0", "datagrams"); sender.connect("datagrams")
            for number in range(1, 1000):
                sender.send(b"%d" % number)
            client.connect("stream"); client.sendall(bytes(1 << 20)); os._exit(0)""")
        assert [int(mailbox.recv(99)) for _ in range(1000)] == list(range(1000))
        with server.accept()[0] as client:
            assert len(client.makefile("rb").read()) == 1 << 20


def test_links_in_the_image_lead_nowhere_on_the_host(oci):
    (oci.rootfs / "out").symlink_to(oci.box.home)
    oci.config["process"]["cwd"] = "/out/made"
    oci.config["mounts"].append({"destination": "/out/mounted", "type": "tmpfs"})
    assert oci.run("touch here ../mounted/there").returncode == 0
    inside = oci.rootfs / oci.box.home.relative_to("/")
    assert sorted(str(path.relative_to(inside)) for path in inside.rglob("*")) == ["made", "made/here", "mounted"]
    assert list(oci.box.home.iterdir()) == []


def test_hooks_run_in_order_with_the_state(oci):
    log = oci.box.work / "hooks"
    stages = ["prestart", "createRuntime", "poststart", "poststop"]
    oci.config["hooks"] = {stage: [{"path": "/bin/sh", "args": ["sh", "-c", f"cat >>{log}"]}] for stage in stages}
    assert oci.run("exit 0").returncode == 0
    statuses = [json.loads(line)["status"] for line in log.read_text().splitlines()]
    assert statuses == ["creating", "creating", "running", "stopped"]


def test_sentry_enforces_limits_without_a_cgroup(oci):
    oci.config["linux"]["resources"] = {"memory": {"limit": 40 << 20}}
    assert oci.run("busybox dd if=/dev/zero of=/dev/null bs=200M count=500").returncode == 137


@pytest.mark.parametrize("section, change, words", [
    ("linux", {"devices": [{"path": "/dev/kvm", "type": "c"}]}, "--privileged"),
    ("linux", {"namespaces": []}, "PID namespace"),
    ("linux", {"namespaces": [{"type": "pid", "path": "/proc/1/ns/pid"}]}, "sharing a pid"),
    ("linux", {"sysctl": {"kernel.panic": "1"}}, "kernel.panic"),
    ("linux", {"resources": {"memory": {"limit": "much"}}}, "linux.resources"),
    ("process", {"cwd": 3}, "process is malformed"),
    ("process", {"user": {"uid": -1}}, "process.user.uid"),
    ("root", {"path": "missing"}, "root.path"),
    ("hooks", {"prestart": [{"path": "/bin/sh", "args": ["sh", "-c", "echo no network; exit 1"]}]}, "no network"),
    ("hooks", {"prestart": [{"path": "/bin/sleep", "args": ["sleep", "60"], "timeout": 1}]}, "timeout"),
    ("mounts", [{"destination": "/host", "source": "/proc", "type": "bind"}], "the host's processes"),
    ("mounts", [{"destination": "/bin", "source": "config.json", "type": "bind"}], "a folder's place"),
    ("mounts", [{"destination": "/data", "source": ".", "options": ["rbind", "rshared"]}], "shared propagation"),
    ("mounts", [{"destination": "/data", "type": "tmpfs", "options": ["mode=rwx"]}], "mode=rwx"),
    ("mounts", [{"destination": "/data", "type": "nfs"}], "'nfs'"),
    ("linux", {"resources": {"blockIO": {"weight": 500}}}, "need a cgroup"),
    ("annotations", {"agentsentry.audit": "/etc/passwd"}, "unknown annotation"),
])
def test_bad_bundle_is_refused_by_name_and_leaves_nothing(oci, section, change, words):
    oci.config[section] = change if section == "mounts" else oci.config.get(section, {}) | change
    done = oci.run("touch /ran", before=["--log", "log", "--log-format", "json"])
    assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1
    assert words in json.loads((oci.box.work / "log").read_text())["msg"]
    assert oci.leftovers() == [] and not (oci.rootfs / "ran").exists()


@pytest.mark.parametrize("program_name, words", [
    ("missing", "executable file not found"), ("/missing", "no such file or directory"),
    ("/etc/passwd", "permission denied"),
])
def test_create_tells_why_the_program_cannot_run(oci, program_name, words):
    oci.write([program_name])
    done = oci.call("create", "box")
    assert done.returncode == 1 and words in done.stderr and oci.leftovers() == []


@pytest.mark.parametrize("container_id", ["..", "a/b", ""])
def test_id_cannot_name_another_folder(oci, container_id):
    assert "invalid container id" in oci.call("delete", "--force", container_id).stderr


@pytest.mark.parametrize("annotation, is_narrower", [
    ("a.example.test:443", True), ("*.a.example.test:443, 192.0.2.128/25", True), ("", True),
    ("a.example.test", False), ("*.test:443", False), ("192.0.0.0/16", False),
])
def test_annotation_only_narrows_the_runtimes_grants(oci, annotation, is_narrower):
    oci.config["annotations"] = {"agentsentry.allow-net": annotation}
    done = oci.run("exit 0", before=["--allow-net", "*.example.test:443", "--allow-net", "192.0.2.0/24"])
    assert (done.returncode == 0) == is_narrower, done.stderr
    assert is_narrower or "can only narrow" in done.stderr


def test_audit_log_is_kept_for_each_container(oci):
    assert oci.run("/bin/touch /file", before=["--audit-dir", oci.box.work / "audit"]).returncode == 0
    events = [json.loads(line) for line in (oci.box.work / "audit/box.jsonl").read_text().splitlines()]
    assert any(event["event"] == "write" and "/file" in event.values() for event in events)


def test_delete_clears_up_after_any_of_our_processes_is_killed(oci):
    """test_engines.py kills `create` and `delete` at each of their syscalls."""
    oci.write(IDLE)
    oci.box.program, chance = oci.command[0], random.Random(1)
    for _ in range(20):
        create = oci.box.start(*oci.command[1:], "create", "box", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(chance.uniform(0, 0.012))
        stand_in = json.loads(oci.call("state", "box").stdout or "{}").get("pid")
        ours = [stand_in, *descendants(stand_in)] if stand_in else []
        victim = chance.choice([create.pid, *ours])
        if is_alive(victim):
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        create.wait()
        assert oci.call("delete", "--force", "box").returncode == 0
        assert oci.leftovers() == []
        until(lambda: not any(map(is_alive, ours)))


def test_state_of_version_1_is_still_read(oci):
    shutil.copytree(Path(__file__).with_name("fixtures") / "container-v1", oci.root / "box")
    assert oci.state() == {
        "ociVersion": "1.0.2", "id": "box", "pid": 0, "status": "stopped", "bundle": "/srv/box",
        "rootfs": "/srv/box/rootfs", "created": "2026-01-02T03:04:05.000000006Z", "annotations": {"note": "kept"}}
    done = oci.call("delete", "box")
    assert done.returncode == 0 and oci.leftovers() == []
    assert json.loads((oci.box.work / "poststop").read_text())["id"] == "box"


@pytest.mark.parametrize("text, words, can_force", [('{"version": 2}', "newer", False), ('{"vers', "damaged", True)])
def test_state_that_cannot_be_read_is_named(oci, text, words, can_force):
    (oci.root / "box").mkdir(parents=True)
    (oci.root / "box/state.json").write_text(text)
    assert words in oci.call("state", "box").stderr
    assert (oci.call("delete", "--force", "box").returncode == 0) == can_force == (oci.leftovers() == [])


def test_config_with_any_value_of_the_wrong_type_never_crashes_the_runtime(oci):
    def members(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from members(value[key])

    oci.config["process"]["args"] = ["echo"]
    wrong_values = itertools.cycle([-1, "", [None], {"": 1.5}, True])
    for parent, key in list(members(oci.config)):
        kept, parent[key] = parent[key], next(wrong_values)
        (oci.box.work / "config.json").write_text(json.dumps(oci.config))
        done = oci.call("run", "box")
        parent[key] = kept
        assert (done.returncode, done.stderr.count("\n")) in ((0, 0), (1, 1)), (key, done.stderr)
        assert oci.leftovers() == []


def test_features_name_what_is_supported(oci):
    assert "CAP_CHOWN" in json.loads(oci.call("features").stdout)["linux"]["capabilities"]


def test_install_docker_keeps_what_is_there(oci, box):
    config = box.work / "daemon.json"
    config.write_text('{"debug": true, "runtimes": {"other": {"path": "x"}, "agentsentry": {"runtimeArgs": ["-a"]}}}')
    config.chmod(0o640)
    assert box.cli("install", "docker", "--config", config).returncode == 0
    assert json.loads(config.read_text()) == {"debug": True, "runtimes": {
        "other": {"path": "x"}, "agentsentry": {"runtimeArgs": ["-a"], "path": str(oci.command[0])}}}
    assert config.stat().st_mode & 0o777 == 0o640
    assert "already" in box.cli("install", "docker", "--config", config).stderr
    assert box.cli("install", "docker", "--config=new/daemon.json").returncode == 0


@pytest.mark.parametrize("text", ['{"debug": true,}', '{"runtimes": []}', "[]"])
def test_install_docker_leaves_a_broken_file_alone(oci, box, text):
    (box.work / "daemon.json").write_text(text)
    done = box.cli("install", "docker", "--config", "daemon.json")
    assert done.returncode == 125 and "mend it" in done.stderr
    assert (box.work / "daemon.json").read_text() == text
