"""Real programs do real work in a sandbox, for an ordinary user.

Each script in programs/ is one test. Its "needs" line names the commands and files without which it is skipped.
A "flags" line gives flags for the run, and a JSON file beside it is its seccomp profile.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import REPOSITORY

pytestmark = pytest.mark.long

PROGRAMS = Path(__file__).with_name("programs")
PATIENCE = 900


def require(box, *needs):
    for need in needs:
        if not (os.path.exists(need) if "/" in need else shutil.which(need, path=box.env["PATH"])):
            pytest.skip(f"needs {need}")


def with_prelude(script):
    return (PROGRAMS / "prelude.bash").read_text() + script


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.sh")), ids=lambda path: path.stem)
def test_script(box, platform, path):
    script = path.read_text()
    require(box, *re.search(r"^# needs: (.*)", script, re.MULTILINE)[1].split())
    flags = ["--platform", platform, *" ".join(re.findall(r"^# flags: (.*)", script, re.MULTILINE)).split()]
    if path.with_suffix(".json").exists():
        flags += ["--security-opt", f"seccomp={shutil.copy(path.with_suffix('.json'), box.top)}"]
    box.sh(with_prelude(script), flags=flags, timeout=PATIENCE)


def test_our_own_build_and_unit_tests(box):
    require(box, "cmake", "make", "cc")
    shutil.copytree(REPOSITORY, box.work, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
    units = [f"unit_{source.stem}" for source in (REPOSITORY / "tests/unit").glob("*.c")]
    output = box.sh(f"""
        cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug
        cmake --build build -j "$(nproc)" --target agentsentry {" ".join(units)}
        build/agentsentry --version
        ctest --test-dir build --output-on-failure -R '[.]unit$'
    """, timeout=PATIENCE)
    assert f"0 tests failed out of {len(units)}" in output


def test_a_musl_program_under_rootfs(box, platform):
    require(box, "musl-gcc")
    root = box.top / "root"
    (root / "lib").mkdir(parents=True)
    shutil.copy("/lib/ld-musl-x86_64.so.1", root / "lib")
    source = r"""
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static void *own_path(void *unused) { return realpath("/proc/self/exe", NULL); }
        int main(int argc, char **argv)
        {
            pthread_t thread;
            void *path;
            int status;
            pthread_create(&thread, NULL, own_path, NULL);
            pthread_join(thread, &path);
            if (argc == 1 && fork() == 0)
                execl(path, "child", "again", NULL);
            wait(&status);
            printf("%s %s %d\n", argv[0], (char *)path, access("/usr/bin", F_OK));
        }
    """
    subprocess.run(["musl-gcc", "-x", "c", "-o", root / "program", "-"], input=source, text=True, check=True)
    done = box.run("/program", flags=["--rootfs", root, "--workspace-mode", "none", "--platform", platform])
    assert (done.returncode, done.stdout) == (0, "child /program -1\n/program /program -1\n"), done.stderr


VITE_SESSION = """
serves() {
    node -e 'fetch(process.argv[1]).then(reply => reply.text()).then(console.log, () => {})' \\
        "http://127.0.0.1:5173/$1" | grep "$2" >/dev/null
}
npm ci --offline --cache cache --no-audit --no-fund --no-update-notifier
node_modules/.bin/vite --host 127.0.0.1 --port 5173 >&2 &
await serves main.js first
echo 'console.log("from the guest")' >main.js
await serves main.js 'from the guest'
serves other.js untouched
echo ready
await serves other.js 'from the host'
"""


def test_npm_installs_vite_whose_server_sees_edits(box):
    require(box, "node", "npm")
    (box.work / "package.json").write_text(json.dumps({"private": True, "devDependencies": {"vite": "6.3.5"}}))
    (box.work / "index.html").write_text('<script type="module" src="/main.js"></script>')
    (box.work / "main.js").write_text('console.log("first")')
    (box.work / "other.js").write_text('console.log("untouched")')
    # Only this step uses the network, and on the host: it fills a cache from which the guest installs.
    subprocess.run("npm install --cache cache --ignore-scripts --omit-lockfile-registry-resolved=false".split(),
                   cwd=box.work, check=True, timeout=PATIENCE)
    shutil.rmtree(box.work / "node_modules")

    sandbox = box.start("run", "--", "bash", "-c", with_prelude(VITE_SESSION))
    for line in sandbox.stdout:
        if line == "ready\n":
            (box.work / "other.js").write_text('console.log("from the host")')
    assert sandbox.wait() == 0, sandbox.stderr.read()
