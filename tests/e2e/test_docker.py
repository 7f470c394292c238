"""agentsentry-oci under a real Docker engine, which these tests start in namespaces of its own. Needs root."""

import json
import re
import socket
import struct

import pytest
from engines import busybox_root, debian_root, pack_image, private_host, require
from host_processes import until

SERVE = "echo page >/tmp/index.html; exec httpd -f -p 80 -h /tmp"
LOCKED_DOWN = "--network none --memory 512m --cpus 1 --read-only --cap-drop ALL".split()
HOST_PROGRAMS = [f"--volume={folder}:{folder}:ro" for folder in ("/usr", "/lib", "/lib64")]


class Docker:
    def __init__(self, host):
        self.host = host

    def call(self, *arguments, **options):
        return self.host.call("docker", *arguments, **options)

    def output(self, *arguments, **options):
        return self.host.output("docker", *arguments, **options)

    def soon(self, *arguments):
        return self.host.soon("docker", *arguments)


@pytest.fixture(scope="module")
def engine():
    require("dockerd", "docker")
    with private_host() as host:
        guarded = {"path": host.runtime, "runtimeArgs": ["--allow-net=web:80", "--allow-net=192.0.2.10:80",
                                                         f"--audit-dir={host.folder}/audit"]}
        config = host.folder / "daemon.json"
        config.write_text(json.dumps({"default-runtime": "agentsentry", "runtimes": {"guarded": guarded}}))
        host.output(host.program, "install", "docker", "--config", config)
        host.serve("dockerd", "--config-file", config, "--exec-opt=native.cgroupdriver=cgroupfs")
        engine = Docker(host)
        image = pack_image(busybox_root(host.folder / "busybox"), "busybox:latest", host.folder)
        engine.soon("version")
        engine.output("load", "-i", image)
        yield engine


@pytest.fixture
def docker(engine):
    yield engine
    if containers := engine.output("ps", "-aq").split():
        engine.output("rm", "-f", *containers)


@pytest.fixture(scope="module")
def debian(engine):
    engine.output("load", "-i", pack_image(debian_root(), "debian:latest", engine.host.folder))
    return "debian"


def test_container_runs_on_our_kernel_with_its_streams_and_status(docker):
    done = docker.call("run", "-i", "busybox", "sh", "-c", "uname -r; cat >&2; exit 42", input="typed")
    assert (done.returncode, done.stderr) == (42, "typed") and "agentsentry" in done.stdout
    assert docker.call("run", "busybox", "no-such-program").returncode == 127


def test_locked_down_job(docker):
    script = "! touch /x && ! chown 1 /dev/shm && ! ip link show eth0 && cat /sys/fs/cgroup/memory.max"
    assert docker.output("run", *LOCKED_DOWN, "busybox", "sh", "-c", script) == str(512 << 20)


def test_build_keeps_what_a_run_step_writes(docker):
    docker.output("build", "-t", "built", "-", input="FROM busybox\nRUN echo made >/file && chown 12:34 /file\n")
    assert docker.output("run", "built", "sh", "-c", "cat /file; stat -c %u:%g /file").split() == ["made", "12:34"]


def test_commands_on_a_running_container(docker):
    script = "trap 'exit 3' TERM; echo out >/out; sleep 987 & wait"
    docker.output("run", "-d", "--name=box", "--memory=64m", "--memory-swap=64m", "--pids-limit=10", "busybox", "sh",
                  "-c", script)
    docker.soon("exec", "-u", "12", "box", "pidof", "sleep")
    assert re.search(r"\d +sleep 987", docker.output("top", "box"))
    assert "A /out" in docker.output("diff", "box")
    docker.output("cp", "box:/out", "copied")
    docker.output("cp", "copied", "box:/in")
    docker.output("update", "--memory=128m", "--memory-swap=128m", "--pids-limit=50", "--cpus=0.5", "box")
    shown = docker.output("exec", "-w", "/sys/fs/cgroup", "box", "cat", "/in", "memory.max", "pids.max", "cpu.max")
    assert shown.split() == ["out", str(128 << 20), "50", "50000", "100000"]
    for command in "pause", "unpause", "stop":
        docker.output(command, "box")
    assert docker.output("wait", "box") == "3"


def test_memory_limit_takes_the_guest_and_spares_the_container(docker):
    script = "dd if=/dev/zero of=/dev/null bs=200M count=1; echo $?"
    assert docker.output("run", "--memory", "64m", "--memory-swap", "64m", "busybox", "sh", "-c", script) == "137"


def test_server_is_reached_by_name_through_a_published_port_and_by_policy(docker):
    docker.output("network", "create", "--subnet=192.0.2.0/24", "users")
    docker.output("run", "-d", "--name=web", "--network=users", "--ip=192.0.2.10", "--network-alias=other",
                  "-p", "127.0.0.1:8080:80", "busybox", "sh", "-c", SERVE)
    assert docker.host.soon("busybox", "wget", "-qO-", "127.0.0.1:8080") == "page"
    fetch = ["--network=users", "busybox", "sh", "-c", "wget -qO- web; wget -qO- other; true"]
    assert docker.output("run", *fetch).split() == ["page", "page"]
    assert docker.output("run", "--runtime=guarded", *fetch) == "page"
    [log] = (docker.host.folder / "audit").iterdir()
    assert any(event["event"] == "denied" and "other" in event["target"]
               for event in map(json.loads, log.read_text().splitlines()))


def test_host_socket_keeps_its_mode_and_sees_the_guests_user(docker):
    path = docker.host.folder / "service"
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(60)
        server.bind(str(path))
        server.listen()
        path.chmod(0o660)
        script = "import socket; socket.socket(socket.AF_UNIX).connect('/service')"
        command = [*HOST_PROGRAMS, f"--volume={path}:/service", "busybox", "python3", "-c", script]
        assert "Permission denied" in docker.call("run", "--user=12:34", *command).stderr
        docker.output("run", "--user=12:34", "--group-add=0", *command)
        with server.accept()[0] as client:
            assert struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1:] == (12, 34)


@pytest.mark.parametrize("flag, words", [("--privileged", "--privileged"), ("--pid=host", "PID namespace")])
def test_what_cannot_be_honoured_is_refused(docker, flag, words):
    done = docker.call("run", flag, "busybox", "true")
    assert done.returncode == 125 and words in done.stderr


def test_agentsentry_run_works_in_a_default_container(docker):
    assert "agentsentry" in docker.output(
        "run", "--runtime=runc", "--user=1000", "--env=HOME=/tmp", "--workdir=/etc", *HOST_PROGRAMS,
        f"--volume={docker.host.program}:/agentsentry:ro", "busybox",
        "/agentsentry", "run", "--workspace-mode=none", "--", "sh", "-c", "uname -r | cat")


@pytest.mark.long
def test_debian_shell_and_build(docker, debian):
    steps = ("FROM debian\nRUN useradd -m worker && dpkg --purge nginx-light && su worker -c 'echo made >~/file'\n"
             "USER worker\n")
    docker.output("build", "-t", "worker", "-", input=steps)
    assert docker.output("run", "-t", "worker", "bash", "-c", "cat ~/file; stat -c %U ~/file; tty").split() == [
        "made", "worker", "/dev/pts/0"]


@pytest.mark.long
def test_debian_python_job(docker, debian):
    job = ("import multiprocessing, os, platform, socket\n"
           "print(sum(multiprocessing.Pool(2).map(abs, range(-100, 0))), socket.if_nameindex(),\n"
           "      os.access('/', os.W_OK), 'agentsentry' in platform.release())")
    assert docker.output("run", *LOCKED_DOWN, debian, "python3", "-c", job) == "5050 [(1, 'lo')] False True"
    assert docker.call("run", *LOCKED_DOWN, "--memory-swap=512m", debian, "python3", "-c",
                       "b'x' * (1 << 30)").returncode == 137


@pytest.mark.long
def test_debian_nginx_is_reached_through_a_published_port(docker, debian):
    docker.output("run", "-d", "--name=nginx", "-p", "127.0.0.1:8081:80", debian, "nginx", "-g", "daemon off;")
    assert "Welcome to nginx" in docker.host.soon("busybox", "wget", "-qO-", "127.0.0.1:8081")
    docker.output("stop", "nginx")
    assert docker.output("wait", "nginx") == "0"


@pytest.mark.long
def test_200_containers_leave_nothing_behind(docker):
    docker.output("run", "--rm", "busybox", "true")
    before = docker.host.inventory()
    for _ in range(200):
        docker.output("run", "--rm", "busybox", "true")
    assert before["processes"] == []
    until(lambda: docker.host.inventory() == before)
    assert docker.host.output("find", "/run/docker", "-name", "state.json") == ""
