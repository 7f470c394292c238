"""What the tests of container engines share: a private host to run them on, and images that need no registry."""

import contextlib
import hashlib
import json
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

import pytest
from host_processes import descendants

BUILT = Path(os.environ.get("AGENTSENTRY", Path(__file__).parents[2] / "build/agentsentry"))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PATIENCE = 300


def require(*programs):
    """Gives their paths. Those that the system has come first, so that a client matches its engine."""
    found = [shutil.which(name, path=f"{SYSTEM_PATH}:{os.environ['PATH']}") for name in programs]
    if None in found:
        pytest.skip(f"needs {', '.join(programs)}")
    return found


class Host:
    """Runs commands in the namespaces and cgroups of `private-host`."""

    def __init__(self, init, folder):
        self.init, self.folder, self.daemons = init, folder, []
        self.program, self.runtime = (shutil.copy(path, folder) for path in (BUILT, f"{BUILT}-oci"))
        self.env = {"PATH": f"{SYSTEM_PATH}:{os.environ['PATH']}", "HOME": str(folder), "DOCKER_BUILDKIT": "0"}
        places = (line.split(":", 2)[1:] for line in Path(f"/proc/{init}/cgroup").read_text().splitlines())
        files = (Path(f"/sys/fs/cgroup/{name.removeprefix('name=')}{path}/cgroup.procs") for name, path in places)
        self.cgroup_files = [file for file in files if file.exists()]

    def _join_cgroups(self):
        for file in self.cgroup_files:
            file.write_text("0")

    def start(self, *command, **options):
        entry = ["nsenter", f"--target={self.init}", "--all", "env", f"--chdir={self.folder}"]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([*entry, *map(str, command)], env=self.env, text=True, preexec_fn=self._join_cgroups,
                                **options)

    def serve(self, *command):
        """Starts a daemon, which ends with the host."""
        with open(self.folder / f"{Path(command[0]).name}.log", "w") as log:
            self.daemons.append(self.start(*command, stdout=log, stderr=log))

    def call(self, *command, input="", timeout=PATIENCE):
        process = self.start(*command, stdin=subprocess.PIPE)
        output, errors = process.communicate(input, timeout)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def output(self, *command, **options):
        """The command must succeed."""
        done = self.call(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def soon(self, *command):
        """Repeats a command until it succeeds."""
        deadline = time.monotonic() + PATIENCE
        while (done := self.call(*command)).returncode != 0:
            is_hopeful = time.monotonic() < deadline and all(daemon.poll() is None for daemon in self.daemons)
            assert is_hopeful, done.stderr + self.last_words()
            time.sleep(0.2)
        return done.stdout.strip()

    def last_words(self):
        return "".join(f"\n{log.name}: {log.read_text()[-2000:]}" for log in self.folder.glob("*.log"))

    def inventory(self):
        """What a container could leave behind: our processes, mounts and cgroups."""
        processes = self.output("ps", "-eo", "stat=,comm=").splitlines()
        return {"processes": [line for line in processes if line[0] != "Z" and "agentsentry" in line],
                "mounts": self.output("findmnt", "--raw", "--output=TARGET").split(),
                "cgroups": sorted(self.output("find", "/sys/fs/cgroup", "-type", "d").split())}


@contextlib.contextmanager
def private_host():
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "--net", "--cgroup", "true"]).returncode != 0:
        pytest.skip("needs root, with the right to make namespaces")
    script = Path(__file__).with_name("private-host")
    with tempfile.TemporaryDirectory(prefix="agentsentry-test.", dir="/var/tmp") as folder:
        with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline() == b"ready\n"
            _unshare, init, *_ = descendants(holder.pid)
            host = Host(init, Path(folder))
            yield host
        for daemon in host.daemons:
            daemon.wait()


def busybox_root(root):
    for name in "bin", "etc", "tmp", "run", "var":
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "var/run").symlink_to("/run")
    busybox = shutil.copy(shutil.which("busybox"), root / "bin")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    return root


def debian_root():
    """The host's release of Debian, with Python and nginx. It is kept in the build folder for the next run."""
    root = BUILT.with_name("debian-root")
    if not root.exists():
        [debootstrap] = require("debootstrap")
        release = platform.freedesktop_os_release()
        draft = root.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        subprocess.run(["unshare", "--mount", debootstrap, "--variant=minbase", "--include=python3,nginx-light",
                        release["VERSION_CODENAME"] if release["ID"] == "debian" else "stable", draft], check=True)
        draft.rename(root)
    return root


def pack_image(root, name, folder, command=("sh",)):
    """Writes an archive that `docker load`, `podman load` and `ctr image import` all read."""
    parts = Path(tempfile.mkdtemp(dir=folder))
    subprocess.run(["tar", "-C", root, "--exclude=./var/cache/apt/archives/*.deb", "-cf", parts / "layer.tar", "."],
                   check=True)
    with open(parts / "layer.tar", "rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    (parts / "config.json").write_text(json.dumps({
        "architecture": "amd64", "os": "linux", "config": {"Env": [f"PATH={SYSTEM_PATH}"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
    (parts / "manifest.json").write_text(json.dumps([
        {"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]))
    with tarfile.open(parts.with_suffix(".tar"), "w") as archive:
        for part in parts.iterdir():
            archive.add(part, part.name)
    shutil.rmtree(parts)
    return parts.with_suffix(".tar")
