"""Policy files, and --learn, which writes them."""

import http.server
import json
import threading

import jsonschema
import pytest

from conftest import REPOSITORY

FIXTURE = REPOSITORY / "tests/e2e/fixtures/records-v1/policy.json"


def run_with(box, content, *command, flags=()):
    path = box.top / "policy.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return box.run(*command, flags=[*flags, "--policy", path])


@pytest.mark.parametrize("encoding, newline",
                         [("utf-8", "\n"), ("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_version_1_policy_reads_the_same_however_it_was_saved(box, encoding, newline):
    (box.top / "input").mkdir()
    (box.top / "input/data").write_text("given\n")
    done = run_with(box, FIXTURE.read_text().replace("\n", newline).encode(encoding), "sh", "-c",
                    'cat /in/data; hostname; echo "$GREETING"; ulimit -n')
    assert done.stdout == "given\nworker\ngrüß 🙂\n64\n", done.stderr


def test_flags_add_to_a_policy_wherever_they_stand(box):
    done = run_with(box, '{"version": 1.0, "env": ["A=file", "B=file"], "hostname": "file"}',
                    "sh", "-c", "echo $A $B $(hostname)", flags=["-e", "B=flag", "--hostname", "flag"])
    assert done.stdout == "file flag flag\n"


@pytest.mark.parametrize("entry, words", [
    ('"memroy": "1g"', 'did you mean "memory"?'), ('"volumes": []', 'did you mean "volume"?'),
    ('"allowNet": []', 'did you mean "allow_net"?'), ('"env": []', "duplicate"), ('"read-only": true', "duplicate"),
    ('"rm": "yes"', "true or false"), ('"allow_net": "example.com"', "list of strings"),
    ('"hide": [1]', "list of strings"),
    ('"cpus": null', "a string or a number"), ('"timeout": "soon"', "not a duration"), ('"memory": -1', "not a size"),
    ('"policy": ["other.json"]', "cannot be in a policy"), ('"version": 2', "upgrade"), ('"rm": true,', "no comma"),
    ("// note", "no comments"), ('"hostname": "a\\u0000"', "a NUL character"), ('"version": "1"', "without quotes"),
])
def test_a_mistake_gets_its_line_and_a_cure_and_nothing_runs(box, entry, words):
    done = run_with(box, '{"env": ["A=\\",{"],\n "read_only": true,\n\n ' + entry + "}", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "policy.json, line 4: " in done.stderr and words in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("content, words", [("", "one whole JSON object"), ("[]", "expected an object"),
                                            (" " * 5_000_000, "at most 4 MB"), ("[" * 100_000, "line 1")],
                         ids=["empty", "list", "huge", "deep"])
def test_what_is_no_policy_is_refused(box, content, words):
    done = run_with(box, content, "true")
    assert done.returncode == 125 and words in done.stderr


def test_an_endless_policy_is_refused(box):
    assert "at most 4 MB" in box.run("true", flags=["--policy", "/dev/zero"]).stderr


def test_a_guest_can_neither_read_nor_change_its_policy(box):
    (box.work / "policy.json").write_text('{"workspace_mode": "write"}')
    done = box.run("sh", "-c", "cat policy.json; echo {} >policy.json; touch new; mv new policy.json",
                   flags=["--policy", "policy.json"])
    assert done.stdout == "" and (box.work / "policy.json").read_text() == '{"workspace_mode": "write"}'


def test_the_schema_is_current_and_agrees_with_the_reader(box):
    schema = json.loads(box.cli("schema").stdout)
    assert schema == json.loads((REPOSITORY / "docs/policy.schema.json").read_text())
    jsonschema.validate(json.loads(FIXTURE.read_text()), schema)
    for wrong in {"memroy": 1}, {"rm": "yes"}, {"volume": "/a:/b"}:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def learn(box, script, flags):
    learned = box.top / "learned.json"
    box.sh(script, flags=[*flags, "--learn", learned])
    policy = json.loads(learned.read_text())
    jsonschema.validate(policy, json.loads(box.cli("schema").stdout))
    return learned, policy


def test_learning_from_a_build_keeps_only_the_files_that_it_used(box):
    for folder in "data/include", "data/private", "unused", "out":
        (box.top / folder).mkdir(parents=True)
    (box.top / "data/include/answer.h").write_text("#define ANSWER 42\n")
    (box.top / "data/private/key").write_text("secret")
    (box.work / "main.c").write_text('#include "answer.h"\nint main(void) { return ANSWER != 42; }\n')
    build = "gcc -I/data/include main.c -o /out/main && /out/main"
    flags = ["-v", "../data:/data", "-v", "../unused:/unused", "-v", "../out:/out",
             "--memory", "1g", "-e", "TOKEN=hunter2"]

    learned, policy = learn(box, f"{build}; cat {box.top}/data/private/key || true", flags)
    assert policy["volume"] == [f"{box.top}/data/include:/data/include:ro", f"{box.top}/out:/out:rw"]
    assert [policy[key] for key in ("workspace_mode", "read_only", "memory", "env")] == ["read", True, "1g", ["TOKEN"]]
    assert [refusal["target"] for refusal in policy["refused"]] == [f"{box.top}/data/private/key"]
    box.sh(build, flags=["--policy", learned])
    assert box.run("cat", "/data/private/key", flags=["--policy", learned]).returncode == 1


@pytest.fixture
def two_servers(box):
    """Two ports that serve one folder."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=box.top / "served")

    (box.top / "served").mkdir()
    servers = [http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield [server.server_port for server in servers]
    for server in servers:
        server.shutdown()


def test_learning_from_a_package_install_keeps_only_the_host_that_it_reached(box, two_servers):
    used, stray = two_servers
    (box.top / "package").mkdir()
    (box.top / "package/package.json").write_text('{"name": "pad", "version": "1.0.0"}')
    box.host("tar", "czf", "served/pad.tgz", "package", cwd=box.top)
    (box.work / "package.json").write_text("{}")
    url = f"http://registry.test:{used}/pad.tgz"
    install = f"npm install --no-audit --no-update-notifier {url}; test -d node_modules/pad"

    learned, policy = learn(box, install, ["--rm", "--network", "host", "--add-host", "registry.test:127.0.0.1"])
    assert (policy["allow_net"], policy["workspace_mode"]) == ([f"registry.test:{used}"], "hold")
    assert "network" not in policy
    box.sh(install, flags=["--policy", learned])
    assert box.run("bash", "-c", f"</dev/tcp/registry.test/{stray}", flags=["--policy", learned]).returncode == 1
