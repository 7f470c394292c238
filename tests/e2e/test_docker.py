"""agentsentry-oci under a real Docker engine, which these tests start in namespaces of its own. Needs root."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SERVE = "echo page >/tmp/index.html; exec httpd -f -p 80 -h /tmp"


class Engine:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": "/usr/bin:/usr/sbin:/bin:/sbin", "HOME": str(folder),
                    "DOCKER_HOST": f"unix://{folder}/docker.sock", "DOCKER_BUILDKIT": "0"}

    def call(self, *arguments, **options):
        return subprocess.run(["docker", *map(str, arguments)], env=self.env, capture_output=True, text=True,
                              timeout=100, **options)

    def output(self, *arguments, **options):
        done = self.call(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def soon(self, *arguments):
        deadline = time.monotonic() + 60
        while (done := self.call(*arguments)).returncode != 0:
            assert time.monotonic() < deadline, done.stderr
            time.sleep(0.1)
        return done.stdout.strip()

    def import_busybox(self):
        image = self.folder / "image"
        for name in "bin", "etc", "tmp":
            (image / name).mkdir(parents=True)
        (image / "tmp").chmod(0o1777)
        busybox = shutil.copy(shutil.which("busybox"), image / "bin")
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            (image / "bin" / name).symlink_to("busybox")
        self.output("import", shutil.make_archive(image, "tar", image), "busybox")


@pytest.fixture(scope="module")
def engine(program):
    if os.geteuid() != 0 or not shutil.which("dockerd"):
        pytest.skip("needs root and dockerd")
    if subprocess.run(["unshare", "--mount", "--net", "--cgroup", "true"]).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    built = os.environ.get("AGENTSENTRY", Path(__file__).parents[2] / "build/agentsentry")
    shutil.copy(f"{built}-oci", Path(program).parent)
    with tempfile.TemporaryDirectory(prefix="engine.") as name:
        folder = Path(name)
        (folder / "daemon.json").write_text('{"default-runtime": "agentsentry"}')
        subprocess.run([program, "install", "docker", "--config", folder / "daemon.json"], check=True)
        with subprocess.Popen([Path(__file__).with_name("with-engine"), folder], stdin=subprocess.PIPE):
            engine = Engine(folder)
            engine.soon("version")
            engine.import_busybox()
            yield engine


@pytest.fixture
def docker(engine):
    yield engine
    if containers := engine.output("ps", "-aq").split():
        engine.output("rm", "-f", *containers)


def test_container_runs_on_our_kernel_with_its_streams_and_status(docker):
    done = docker.call("run", "-i", "busybox", "sh", "-c", "uname -r; cat >&2; exit 42", input="typed")
    assert (done.returncode, done.stderr) == (42, "typed") and "agentsentry" in done.stdout
    assert docker.call("run", "busybox", "no-such-program").returncode == 127


def test_locked_down_job(docker):
    script = "! touch /x && ! chown 1 /dev/shm && ! wget -q 172.17.0.1 && cat /sys/fs/cgroup/memory.max"
    assert docker.output("run", "--network", "none", "--memory", "512m", "--cpus", "1", "--read-only", "--cap-drop",
                         "ALL", "busybox", "sh", "-c", script) == str(512 << 20)


def test_build_keeps_what_a_run_step_writes(docker):
    docker.output("build", "-t", "built", "-", input="FROM busybox\nRUN echo made >/file && chown 12:34 /file\n")
    assert docker.output("run", "built", "sh", "-c", "cat /file; stat -c %u:%g /file").split() == ["made", "12:34"]


def test_exec_top_pause_and_stop(docker):
    docker.output("run", "-d", "--name", "box", "busybox", "sh", "-c", "trap 'exit 3' TERM; sleep 987 & wait")
    docker.soon("exec", "-u", "12", "box", "pidof", "sleep")
    assert re.search(r"\d +sleep 987", docker.output("top", "box"))
    for command in "pause", "unpause", "stop":
        docker.output(command, "box")
    assert docker.output("wait", "box") == "3"


def test_memory_limit_takes_the_guest_and_spares_the_container(docker):
    script = "dd if=/dev/zero of=/dev/null bs=200M count=1; echo $?"
    assert docker.output("run", "--memory", "64m", "--memory-swap", "64m", "busybox", "sh", "-c", script) == "137"


def test_server_is_reached_by_name_and_through_a_published_port(docker):
    docker.output("network", "create", "users")
    docker.output("run", "-d", "--name", "web", "--network", "users", "-p", "8080:80", "busybox", "sh", "-c", SERVE)
    assert docker.soon("run", "--network", "users", "busybox", "wget", "-qO-", "web") == "page"
    assert docker.output("run", "--network", "host", "busybox", "wget", "-qO-", "127.0.0.1:8080") == "page"


@pytest.mark.parametrize("flag, words", [("--privileged", "--privileged"), ("--pid=host", "PID namespace")])
def test_what_cannot_be_honoured_is_refused(docker, flag, words):
    done = docker.call("run", flag, "busybox", "true")
    assert done.returncode == 125 and words in done.stderr


def test_agentsentry_run_works_in_a_default_container(docker, program):
    libraries = [f"--volume={folder}:{folder}:ro" for folder in ("/lib", "/lib64")]
    assert "agentsentry" in docker.output(
        "run", "--runtime=runc", "--user=1000", "--env=HOME=/tmp", "--workdir=/etc", *libraries,
        f"--volume={program}:/agentsentry:ro", "busybox",
        "/agentsentry", "run", "--workspace-mode=none", "--", "sh", "-c", "uname -r | cat")
