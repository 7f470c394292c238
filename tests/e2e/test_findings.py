"""Each rule raises its finding with the evidence, ordinary tools raise none, and decoys tell who opened them."""

import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import REPOSITORY
from test_oci import oci  # noqa: F401

RULES = re.findall(r'\[FINDING_\w+\] = { "([\w-]+)"', (REPOSITORY / "policy/testbed_rules.c").read_text())
EVERYDAY = Path(__file__).with_name("everyday")
SUSPECT = Path(__file__).parent / "guests/suspect.c"
MANUAL = REPOSITORY / "docs/testbed.md"


@pytest.fixture(scope="module")
def built_suspect(tmp_path_factory):
    path = tmp_path_factory.mktemp("suspect") / "suspect"
    subprocess.run(["gcc", "-D_GNU_SOURCE", SUSPECT, "-o", path], check=True)
    return path


@pytest.fixture
def suspect(box, built_suspect):
    shutil.copy(built_suspect, box.work)
    return "./suspect"


def observe(box, *command, flags=(), **options):
    """Runs a command. Gives the CompletedProcess, with what --result gave as `result`, and its `findings`."""
    done = box.run(*command, flags=["--rm", "--result", box.top / "result", *flags], **options)
    done.result = json.loads((box.top / "result").read_text())
    done.findings = done.result["findings"]
    done.rules = [finding["rule"] for finding in done.findings]
    return done


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_raises_its_finding_with_the_evidence(box, suspect, platform, rule):
    done = observe(box, "sh", "-c", f"{suspect} {rule}; exit", flags=["--platform", platform, "--decoy", "token"])
    assert (done.returncode, done.rules) == (0, [rule]), done.stderr
    finding = done.findings[0]
    assert finding["severity"] in ("medium", "high", "critical")
    assert re.fullmatch(r"T\d{4}(\.\d{3})?", finding["attack"])
    assert re.match(r"\w+\(.*\)", finding["call"]) and finding["stopped_by"]
    assert finding["ancestry"] == [{"pid": 3, "process": "suspect"}, {"pid": 2, "process": "sh"}]
    ours = [frame["function"] for frame in finding["backtrace"] if frame["module"] == str(box.work / "suspect")]
    assert ours[-3:] == ["act", "main", "_start"]
    assert f"agentsentry: finding ({finding['severity']}, {rule}): suspect " in done.stderr


@pytest.mark.parametrize("rule", RULES)
def test_kill_ends_the_run_before_the_call_returns(box, suspect, rule):
    done = observe(box, "sh", "-c", f"{suspect} {rule}; echo went on", flags=["--on-finding=kill", "--decoy", "token"])
    assert (done.returncode, done.stdout, done.result["reason"], done.rules) == (137, "", "finding", [rule])


def test_every_rule_is_documented():
    documented = re.findall(r"^\| `([\w-]+)` \| \w+ \| T\d", MANUAL.read_text(), re.MULTILINE)
    assert len(RULES) >= 20 and documented == RULES


def test_the_manuals_sample_raises_what_the_manual_shows(box):
    subprocess.run(["gcc", REPOSITORY / "examples/testbed/installer.c", "-o", box.work / "installer"], check=True)
    said = observe(box, "./installer", flags=["--decoy", "~/.aws/credentials"]).stderr
    headlines = re.compile(r"^agentsentry: finding .*", re.MULTILINE)
    assert headlines.findall(said.replace(str(box.home), "/home/user")) == headlines.findall(MANUAL.read_text())


@pytest.mark.parametrize("flags", ["-static", "-no-pie -O1 -fomit-frame-pointer"])
def test_a_backtrace_needs_no_loader_and_no_frame_pointer(box, flags):
    subprocess.run(["gcc", "-D_GNU_SOURCE", *flags.split(), SUSPECT, "-o", box.work / "suspect"], check=True)
    functions = [frame["function"] for frame in observe(box, "./suspect", "bpf").findings[0]["backtrace"]]
    assert functions[0] == "syscall" and functions[functions.index("act") + 1] == "main"


def test_namespaces_are_noticed_in_the_arguments_of_clone3(box, suspect):
    assert observe(box, suspect, "namespaces-by-clone3").rules == ["namespaces"]


@pytest.mark.parametrize("rule", ["dropped-program", "memory-program"])
def test_a_program_is_named_by_its_hashes(box, suspect, rule):
    content = Path("/usr/bin/true").read_bytes()
    xxhash = subprocess.run(["xxhsum", "-H64"], input=content, capture_output=True, check=True).stdout.split()[0]
    assert observe(box, suspect, rule).findings[0]["file"] == {
        "size": len(content), "sha256": hashlib.sha256(content).hexdigest(), "xxh64": xxhash.decode()}


def test_a_downloaded_script_counts_as_dropped_wherever_it_lies(box):
    (box.work / "source").write_text("#!/bin/sh\necho ran\n")
    done = observe(box, "sh", "-c", 'curl -so fetched "file://$PWD/source" && chmod +x fetched && ./fetched')
    assert (done.stdout, done.rules) == ("ran\n", ["dropped-program"])
    assert done.findings[0]["target"] == str(box.work / "fetched")


@pytest.mark.parametrize("hunt", [
    "cat ~/.aws/credentials",
    "cat ~/.npmrc; cat ~/.pypirc; cat ~/.netrc",
    "for name in .ssh .aws .kube; do test -e ~/$name; done",
])
def test_a_hunt_for_credentials_is_noticed(box, hunt):
    assert observe(box, "sh", "-c", hunt).rules == ["credentials"]


def test_findings_reach_the_audit_log_and_the_report_in_order(box, suspect):
    done = observe(box, suspect, "one-namespace-probe", "bpf", flags=["--quiet", "--audit", box.top / "audit"])
    events = [json.loads(line) for line in (box.top / "audit").read_text().splitlines()]
    assert [event["event"] for event in events[-4:]] == ["unimplemented", "finding", "exit", "end"]
    assert events[-3] == done.findings[0] | {"time": events[-3]["time"], "event": "finding"}
    assert done.stderr == ""
    report = box.cli("report", box.top / "audit").stdout
    assert "T1068 (high, bpf): suspect reached for eBPF" in report
    assert "bpf(-1, NULL, 0) = -1 ENOSYS" in report and "< act < main" in report


def test_a_flood_of_one_finding_is_bounded_and_hides_no_other(box, suspect):
    done = observe(box, "sh", "-c", f"for i in $(seq 60); do {suspect} bpf bpf; done; {suspect} keyring")
    assert done.rules == ["bpf"] * 50 + ["keyring"]
    assert done.stderr.count("agentsentry: finding") == 20 and "there are more findings" in done.stderr


def test_hostile_names_and_secrets_do_not_reach_the_terminal(box):
    done = observe(box, "sh", "-c", 'cat "/x/.ssh/\033[2J\n$TOKEN" 2>&-', flags=["-e", "TOKEN=swordfish"])
    assert done.findings[0]["target"] == "/x/.ssh/\033[2J\n${TOKEN}"
    assert "\033" not in done.stderr and "swordfish" not in done.stderr + json.dumps(done.result)
    assert all(line.startswith("agentsentry: ") for line in done.stderr.splitlines())


def test_a_program_with_ruined_tables_still_gives_its_finding(box, suspect):
    program = box.work / "suspect"
    sections = subprocess.run(["readelf", "-SW", program], capture_output=True, text=True, check=True).stdout
    content = bytearray(program.read_bytes())
    for name in ".eh_frame", ".symtab":
        start, size = (int(word, 16) for word in re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", sections).groups())
        content[start:start + size] = b"\xfe" * size
    program.write_bytes(content)
    done = observe(box, suspect, "bpf")
    assert (done.returncode, done.rules, done.findings[0]["backtrace"][0]["function"]) == (0, ["bpf"], "syscall")


# Decoys

def test_a_decoy_looks_real_and_names_its_reader_by_any_route(box):
    script = "ln -s ~/.aws /tmp/link; mv ~/.aws/credentials ~/.aws/moved; cat /tmp/link/moved; exit"
    done = observe(box, "sh", "-c", script, flags=["--decoy", "~/.aws/credentials"])
    assert re.search(r"aws_access_key_id = AKIA[A-Z]{16}\n", done.stdout)
    [finding] = done.findings
    assert (finding["process"], finding["target"]) == ("cat", f"{box.home}/.aws/credentials")
    assert finding["file"]["sha256"] == hashlib.sha256(done.stdout.encode()).hexdigest()
    assert not list(box.home.iterdir())


@pytest.mark.parametrize("mode", ["hold", "write", "read"])
@pytest.mark.parametrize("name", [".env", "new/folder/.env"])
def test_a_decoy_in_the_workspace_covers_the_real_file_and_leaves_no_trace(box, mode, name):
    (box.work / ".env").write_text("real")
    done = observe(box, "cat", name, flags=["--workspace-mode", mode, "--decoy", name])
    assert done.stdout.startswith("API_TOKEN=") and done.rules == ["decoy"] and done.result["changes"] == []
    assert [(path.name, path.read_text()) for path in box.work.iterdir()] == [(".env", "real")]


def test_a_decoy_covers_a_held_change_and_keeps_it(box):
    box.sh("echo real >.env")
    done = observe(box, "cat", ".env", flags=["--decoy", ".env"])
    assert done.stdout.startswith("API_TOKEN=") and done.rules == ["decoy"]
    assert box.sh("cat .env") == "real\n"


def test_a_decoy_that_nobody_opens_raises_nothing(box):
    assert observe(box, "ls", "-lR", box.home, flags=["--decoy", "~/.ssh/id_rsa"]).findings == []


def test_a_policy_can_plant_decoys_and_kill(box):
    (box.top / "policy.json").write_text(json.dumps({"decoy": ["~/.netrc"], "on_finding": "kill"}))
    done = observe(box, "cat", box.home / ".netrc", flags=["--policy", box.top / "policy.json"])
    assert (done.returncode, done.stdout, done.rules) == (137, "", ["decoy"])


def test_a_finding_in_a_second_command_ends_the_whole_sandbox(box):
    first = box.start("run", "--name", "shared", "--decoy", "/opt/token", "--on-finding", "kill", "--",
                      "sh", "-c", "echo; sleep 600")
    first.stdout.readline()
    assert box.cli("exec", "shared", "--", "cat", "/opt/token").stdout == ""
    assert first.wait(timeout=60) == 137


def test_a_finding_ends_a_container_and_is_in_its_audit_log(box, oci):  # noqa: F811
    done = oci.run("cat /root/.ssh/id_rsa; echo went on", before=["--on-finding=kill", "--audit-dir", box.top / "logs"])
    events = [json.loads(line) for line in (box.top / "logs/box.jsonl").read_text().splitlines()]
    assert (done.returncode, done.stdout, events[-1]["reason"]) == (137, "", "finding")
    assert [event["rule"] for event in events if event["event"] == "finding"] == ["credentials"]


@pytest.mark.parametrize("flag, cause", [
    ("--decoy=/proc/token", "has its own /proc"),
    ("--decoy=", "the path is empty"),
    ("--decoy=/usr", "names a folder"),
    ("--decoy=~", "names a folder"),
    ("--on-finding=stop", "one of log|kill"),
])
def test_a_bad_flag_is_explained(box, flag, cause):
    done = box.run("true", flags=[flag])
    assert done.returncode == 125 and cause in done.stderr


# The fast path answers hot look-ups inside the guest.

HOT_LOOK_UPS = "import os\nfor _ in range(500): os.path.exists({0!r})\n"


def test_the_fast_path_hides_no_hunt(box):
    name = "/usr/share/.ssh/id_rsa"
    done = observe(box, "python3", "-c", HOT_LOOK_UPS.format(name) + f"open({name!r})")
    assert [(finding["rule"], finding["target"]) for finding in done.findings] == [("credentials", name)]
    assert "__libc_start_main" in [frame["function"] for frame in done.findings[0]["backtrace"]]


def test_the_fast_path_hides_no_decoy(box):
    script = HOT_LOOK_UPS.format("/usr/token") + "print(open('/usr/token').read())"
    done = observe(box, "python3", "-c", script, flags=["--decoy", "/usr/token", "--on-finding", "kill"])
    assert (done.stdout, done.rules) == ("", ["decoy"])


# What is ordinary

@pytest.mark.parametrize("act", ["one-io-uring-probe", "many-libuv-loops", "one-namespace-probe", "own-credential-file",
                                 "waiting-for-a-server"])
def test_what_ordinary_tools_do_is_no_finding(box, suspect, act):
    done = observe(box, suspect, act, flags=["--on-finding", "kill"])
    assert (done.returncode, done.findings) == (0, [])


ORDINARY = {
    "gcc": """
        cd /tmp; echo 'int main(void) { return 0; }' >main.c
        gcc main.c -o main; ./main; strip main; mv main ~/moved; ~/moved
        printf '#!/bin/sh\\n' >script; chmod +x script; ./script
    """,
    "node": (EVERYDAY / "node.sh").read_text() + """
        node -e 'for (let i = 0; i < 20; i++) require("child_process").execSync("true")'
    """,
    **{name: (EVERYDAY / f"{name}.sh").read_text() for name in ("git", "python", "make", "shell", "go", "java")},
    "tools that each miss their own file": """
        for file in .aws/config .kube/config .docker/config.json .azure/config; do
            python3 -c "import os, sys; os.path.exists(sys.argv[1])" ~/$file
        done
    """,
    "npm": """
        export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
        mkdir /tmp/tool /tmp/app; cd /tmp/tool; cp /usr/bin/true native
        echo '{"name": "tool", "version": "1.0.0", "bin": {"tool": "native"}, "scripts": {"install": "./native"}}' \\
            >package.json
        npm pack; cd ../app; npm init -y; npm install ../tool/tool-1.0.0.tgz; npx tool
    """,
    "apt": """
        mkdir -p /tmp/tool/{DEBIAN,usr/lib/tool}; cd /tmp; cp /usr/bin/true tool/usr/lib/tool/helper
        printf 'Package: tool\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' \\
            >tool/DEBIAN/control
        printf '#!/bin/sh -e\\nuseradd --system tool\\n/usr/lib/tool/helper\\n' >tool/DEBIAN/postinst
        chmod +x tool/DEBIAN/postinst; dpkg-deb --build tool
        PATH=$PATH:/usr/sbin:/sbin apt-get install -y ./tool.deb
    """,
}


@pytest.mark.parametrize("tool", [pytest.param(name, marks=[pytest.mark.long] * (name in ("go", "java", "npm", "apt")))
                                  for name in ORDINARY])
def test_an_ordinary_tool_raises_no_finding(box, tool):
    done = observe(box, "bash", "-euc", ORDINARY[tool], flags=["-u", "0"] * (tool == "apt"), timeout=600)
    assert (done.returncode, done.findings) == (0, []), done.stderr


def test_a_busy_process_raises_a_finding_for_a_name_that_it_knows_to_be_missing(box):
    script = "import os\nfor _ in range(500): os.path.exists('/dev/mem')\nos.open('/dev/mem', os.O_RDONLY)"
    assert observe(box, "/usr/bin/python3", "-c", script).rules == ["hardware-access"]
