"""agentsentry-oci, driven as an engine drives runc, by an ordinary user. test_docker.py has a real engine."""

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

IDLE = "trap 'exit 3' TERM; touch /ready; while :; do sleep 1 & wait $!; done"


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Runtime:
    """A bundle with busybox, and a --root of its own."""

    def __init__(self, box, program):
        self.box, self.root, self.rootfs = box, box.state / "oci", box.work / "rootfs"
        self.command = [program, "--root", self.root]
        for folder in "bin", "etc":
            (self.rootfs / folder).mkdir(parents=True)
        busybox = shutil.copy(shutil.which("busybox"), self.rootfs / "bin")
        for name in "sh cat echo touch sleep id hostname tty stty test".split():
            Path(busybox).with_name(name).symlink_to("busybox")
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
        eventually((self.rootfs / "ready").exists)

    def state(self):
        return json.loads(self.call("state", "box").stdout)

    def leftovers(self):
        return list(self.root.iterdir()) if self.root.exists() else []


@pytest.fixture
def oci(box, program):
    copy = Path(program).with_name("agentsentry-oci")
    if not copy.exists():
        built = os.environ.get("AGENTSENTRY", Path(__file__).parents[2] / "build/agentsentry")
        shutil.copy(f"{built}-oci", copy)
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

    eventually((oci.rootfs / "ready").exists)
    guests = json.loads(oci.call("ps", "--format", "json", "box").stdout)
    assert IDLE in Path(f"/proc/{guests[0]}/cmdline").read_text()
    assert oci.call("kill", "box", "SIGTERM").returncode == 0
    eventually(lambda: oci.state()["status"] == "stopped")
    assert "container not running" in oci.call("kill", "box", "9").stderr
    assert oci.call("delete", "box").returncode == oci.call("delete", "--force", "box").returncode == 0
    assert "does not exist" in oci.call("state", "box").stderr


def test_exec_runs_as_another_user_in_the_same_kernel(oci):
    oci.idle()
    done = oci.call("exec", "-u", "12:34", "-e", "A=b", "--cwd", "/etc", "box", "sh", "-c",
                    "echo $(id -u) $(id -g) $A $PWD $(cat /proc/1/comm); exit 5")
    assert (done.returncode, done.stdout) == (5, "12 34 b /etc sh\n")
    assert oci.call("exec", "box", "no-such-program").returncode == 127


def test_killing_the_stand_in_ends_the_guest(oci):
    oci.idle()
    oci.call("exec", "--detach", "--pid-file", "pid", "box", "sleep", "987",
             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    eventually(lambda: "sleep 987" in oci.call("ps", "box").stdout)
    os.kill(int((oci.box.work / "pid").read_text()), signal.SIGKILL)
    eventually(lambda: "sleep 987" not in oci.call("ps", "box").stdout)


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
    ("annotations", {"agentsentry.audit": "/etc/passwd"}, "unknown annotation"),
])
def test_bad_bundle_is_refused_by_name_and_leaves_nothing(oci, section, change, words):
    oci.config[section] = oci.config.get(section, {}) | change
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


def test_delete_clears_up_after_a_kill_at_any_moment(oci):
    oci.write(IDLE)
    oci.box.program, delays = oci.command[0], random.Random(1)
    for _ in range(20):
        for arguments in ["create", "box"], ["delete", "--force", "box"]:
            step = oci.box.start(*oci.command[1:], *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            time.sleep(delays.uniform(0, 0.012))
            step.kill()
            step.wait()
            launcher = json.loads(oci.call("state", "box").stdout or "{}").get("pid")
            assert arguments[0] == "create" or oci.call("delete", "--force", "box").returncode == 0
        assert oci.leftovers() == []
        eventually(lambda: not launcher or not is_alive(launcher))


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
