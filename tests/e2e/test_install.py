"""What `cmake --install` and the Debian package put in place, used away from the checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from engines import BUILT, busybox_root, debian_root, private_host, require

REPOSITORY = Path(__file__).parents[2]

# Runs both programs as they are found on PATH, in a folder that has a `rootfs`.
USE_BOTH = """
    agentsentry run --rm --quiet -- uname -r
    agentsentry-oci spec
    python3 -c 'if 1:
        import json
        config = json.load(open("config.json"))
        config["process"] |= {"terminal": False, "args": ["/bin/uname", "-r"]}
        config["linux"]["namespaces"] = [{"type": "pid"}]
        json.dump(config, open("config.json", "w"))'
    agentsentry-oci --root state run box
    agentsentry install docker --config daemon.json
"""


def check(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:]
    return done.stdout


def assert_both_work(box, prefix):
    busybox_root(box.work / "rootfs")
    done = box.host("sh", "-ec", USE_BOTH, env={"PATH": f"{prefix}/bin:/usr/bin:/bin"})
    assert done.returncode == 0 and done.stdout.count("agentsentry") == 2, done.stdout + done.stderr
    runtimes = json.loads((box.work / "daemon.json").read_text())["runtimes"]
    assert runtimes == {"agentsentry": {"path": f"{prefix}/bin/agentsentry-oci"}}


@pytest.fixture
def prefix(box):
    if not BUILT.with_name("cmake_install.cmake").exists():
        pytest.skip("needs the build folder")
    check("cmake", "--install", BUILT.parent, "--prefix", box.top / "prefix")
    return box.top / "prefix"


def test_installed_programs_work(box, prefix):
    assert_both_work(box, prefix)


@pytest.mark.parametrize("name, words", [("agentsentry", "--allow-net"), ("agentsentry-oci", "--console-socket")])
def test_manual_page_has_the_flags(box, prefix, name, words):
    require("man")
    done = box.host("man", "--warnings", "--manpath", prefix / "share/man", name)
    assert done.returncode == 0 and done.stderr == "" and "SYNOPSIS" in done.stdout and words in done.stdout


# What is typed before a tab, and the last word after it.
COMPLETIONS = [("agentsentry doc", "doctor"), ("agentsentry help disc", "discard"), ("agentsentry install d", "docker"),
               ("agentsentry run --allow-n", "--allow-net"), ("agentsentry exec --mem", "--mem"),
               ("agentsentry run -- whoam", "whoami"), ("agentsentry exec kept -e A=1 whoam", "whoami"),
               ("agentsentry run -- cat kee", "keepsake"), ("agentsentry exec ke", "kept"),
               ("agentsentry diff --stat ke", "kept"), ("agentsentry diff kept -- kee", "keepsake"),
               ("agentsentry run --policy=kee", "--policy=keepsake"), ("agentsentry run --rootfs ke", "kettle"),
               ("agentsentry run --workspace-mode w", "write"), ("agentsentry mcp --platform=p", "--platform=ptrace"),
               ("agentsentry-oci resu", "resume"), ("agentsentry-oci --audit", "--audit-dir"),
               ("agentsentry-oci --log-format j", "json"), ("agentsentry-oci --root x create --pid", "--pid-file")]
# Each makes Ctrl-N note the line and clear it.
START_UP = {"bash": 'source {}/share/bash-completion/completions/agentsentry\n'
                    'bind -x \'"\\C-n": echo "$READLINE_LINE" >>lines; READLINE_LINE=\'\n',
            "zsh": "fpath+=({}/share/zsh/vendor-completions); autoload compinit; compinit -uD\n"
                   "note() {{ print -r -- $BUFFER >>lines; BUFFER= }}; zle -N note; bindkey ^N note\n"}


@pytest.mark.parametrize("shell", START_UP)
def test_a_shell_completes_what_the_table_says(box, prefix, shell):
    require(shell)
    assert box.run("true", flags=["--name", "kept"]).returncode == 0
    (box.work / "keepsake").touch()
    (box.work / "kettle").mkdir()
    (box.home / f".{shell}rc").write_text(START_UP[shell].format(prefix))
    keys = "".join(f"{line}\t\x0e" for line, _ in COMPLETIONS) + "exit\n"
    box.host("script", "-qc", f"{shell} -i", "/dev/null", input=keys,
             env={"PATH": f"{prefix}/bin:/usr/bin", "TERM": "xterm"})
    completed = [line.split()[-1].rstrip("/") for line in (box.work / "lines").read_text().splitlines()]
    assert completed == [choice for _, choice in COMPLETIONS]


@pytest.mark.long
def test_clone_builds_and_installs(box):
    clone, prefix = box.top / "clone", box.top / "prefix"
    check("git", "clone", "--quiet", REPOSITORY.as_uri(), clone)
    check("cmake", "-S", clone, "-B", clone / "build", "-G", "Ninja", f"-DCMAKE_INSTALL_PREFIX={prefix}")
    check("cmake", "--build", clone / "build")
    check("cmake", "--install", clone / "build")
    shutil.rmtree(clone)
    assert_both_work(box, prefix)


@pytest.mark.long
def test_package_brings_its_dependencies_into_a_minimal_debian(root_box):
    require("dpkg-shlibdeps", "file")
    root = root_box.top / "debian"
    check("cp", "-a", f"{debian_root()}/.", root)
    check("cpack", "--config", BUILT.with_name("CPackConfig.cmake"), "-B", root / "tmp")
    [package] = (root / "tmp").glob("agentsentry_*_amd64.deb")
    check("unshare", "--mount", "chroot", root, "sh", "-ec",
          f"apt-get update; apt-get install -y --no-install-recommends /tmp/{package.name}")
    busybox_root(root / "srv/rootfs")
    with private_host() as host:
        host.output("sh", "-ec", f"mount -t proc proc {root}/proc; mount --rbind /dev {root}/dev")
        assert host.output("chroot", root, "sh", "-ec", f"cd /srv; {USE_BOTH}").count("agentsentry") == 2
    assert "/usr/bin/agentsentry-oci" in (root / "srv/daemon.json").read_text()
