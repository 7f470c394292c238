"""Secrets are masked wherever a guest is shown them, and review neither shows nor loses them."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

MARK = "MadeUp4Tests9"
ENV = f"PORT=3000\nAPI_KEY={MARK}\nDATABASE_URL=postgres://me:{MARK}@db.example.test/shop\n"
KEY = f"-----BEGIN PRIVATE KEY-----\n{MARK}\n-----END PRIVATE KEY-----\n"
PLACEHOLDER = "agentsentry-masked-"
GIT = ["git", "-c", "user.name=T", "-c", "user.email=t@example.test"]
WRITE = ["--workspace-mode", "write"]


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def git(box, *arguments, **options):
    done = box.host(*GIT, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit(box, files, *options):
    put(box.work, files)
    git(box, "init", "-q", *options)
    git(box, "add", *files)
    git(box, "commit", "-qm", "first")


def readable_secrets(box, place=".", flags=()):
    return sorted(box.run("grep", "-rls", MARK, place, flags=flags).stdout.split())


def everything_review_says(box):
    runs = [box.cli("diff", *flags) for flags in ([], ["--stat"], ["--json"])]
    return "".join(done.stdout + done.stderr for done in runs)


def stored_secrets(box):
    return [path for path in box.state.rglob("*") if path.is_file() and MARK.encode() in path.read_bytes()]


@pytest.mark.parametrize("mode", ["hold", "write", "read"])
def test_a_guest_finds_its_settings_but_no_secret(box, mode):
    put(box.work, {".env": ENV, "web/.env.local": ENV, ".npmrc": f"//npm.example.test/:_authToken={MARK}\n"})
    flags = ["--workspace-mode", mode]
    script = """. ./.env; echo "$PORT $API_KEY ${DATABASE_URL#*@}"
                stat -c %s .env; wc -c <.env; tar cf - .env | tar xO | cmp - .env"""
    values, size, length = box.sh(script, flags).splitlines()
    assert values.startswith(f"3000 {PLACEHOLDER}") and values.endswith(" db.example.test/shop")
    assert size == length
    assert readable_secrets(box, flags=flags) == []
    assert (box.work / ".env").read_text() == ENV


def test_a_mapping_and_a_large_file_are_masked_too(box, platform):
    put(box.work, {".env": "# a comment\n" * 20000 + ENV})
    script = "import mmap; f = open('.env'); print(mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)[-200:])"
    seen = box.run("python3", "-c", script, flags=["--platform", platform]).stdout
    assert "PORT=3000" in seen and PLACEHOLDER in seen and MARK not in seen


def test_a_run_says_once_what_it_masked_and_its_flag_shows_it(box):
    put(box.work, {".env": ENV, "other/.env": ENV, "plain/.env": "PORT=1\n"})
    done = box.run("sh", "-c", "cat .env .env plain/.env", flags=["--result", box.top / "result.json"])
    assert done.stderr == f"agentsentry: masked the secrets in .env; show them with --show {box.work}/.env\n"
    assert json.loads((box.top / "result.json").read_text())["masked"] == [f"{box.work}/.env"]
    assert readable_secrets(box, flags=done.stderr.split()[-2:]) == ["./.env"]
    assert readable_secrets(box, flags=["--show", ".env"]) == ["./.env", "./other/.env"]
    assert readable_secrets(box, flags=["--show", ".env", "--hide", "other"]) == ["./.env"]
    assert box.run("cat", ".env", flags=["--quiet"]).stderr == ""


def test_private_keys_are_hidden_under_any_name(box):
    account = json.dumps({"type": "service_account", "private_key": KEY})
    put(box.work, {"deploy.pem": KEY, "notes": KEY, "shop-1a2b.json": account, "config/master.key": MARK * 3,
                   "store.p12": MARK, ".env.utf16": ENV.encode("utf-16"), "cert.pem": "-----BEGIN CERTIFICATE-----\n"})
    assert readable_secrets(box) == []
    assert box.sh("ls *.pem") == "cert.pem\n"
    for name in "deploy.pem", "notes", ".env.utf16":
        done = box.run("cat", name)
        assert done.returncode == 1 and f"--show {box.work}/{name}" in done.stderr
    assert box.sh("cat deploy.pem", ["--show", "*.pem"]) == KEY


@pytest.mark.parametrize("options", [[], ["--object-format=sha256"]])
@pytest.mark.parametrize("version", ["2", "4"])
def test_what_git_tracks_is_shown(box, options, version):
    commit(box, {"tests/a.pem": KEY, "tests/b.pem": KEY, ".env.test": ENV}, *options)
    git(box, "update-index", "--index-version", version)
    put(box.work, {"tests/c.pem": KEY, ".env": ENV, ".env.test": ENV})
    git(box, "add", "-N", ".env")
    assert readable_secrets(box) == ["./.env.test", "./tests/a.pem", "./tests/b.pem"]
    assert readable_secrets(box, flags=["--workspace", box.work / "tests"]) == ["./a.pem", "./b.pem"]


@pytest.mark.parametrize("options", [[], ["--object-format=sha256"]])
def test_a_tracked_file_is_masked_only_once_it_differs_from_the_index(box, options):
    plain = "CLIENT_ID=a1b2c3\n"
    crlf = ENV.replace("\n", "\r\n")
    put(box.home, {".gitconfig": "[core]\nautocrlf = true\nsafecrlf = false\n"})
    commit(box, {"same/.env": ENV, "crlf/.env": crlf, ".env": plain + "API_KEY=\n", ".npmrc": "fund=false\n"}, *options)
    put(box.work, {"same/.env": ENV, "crlf/.env": crlf, ".env": plain + ENV, ".npmrc": f"_authToken={MARK}\n"})
    assert readable_secrets(box) == ["./crlf/.env", "./same/.env"]
    done = box.run("sh", "-c", "git diff; sed -i s/3000/4000/ .env")
    assert " " + plain in done.stdout and MARK not in done.stdout and "masked the secrets in" in done.stderr
    assert MARK not in everything_review_says(box)
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == plain + ENV.replace("3000", "4000")


@pytest.mark.parametrize("flag", ["skip-worktree", "assume-unchanged"])
def test_a_file_that_git_is_told_to_overlook_is_untracked(box, flag):
    commit(box, {".env": "A=\n", "a": "a"})
    git(box, "update-index", f"--{flag}", ".env")
    put(box.work, {".env": f"A={MARK}\n"})
    assert readable_secrets(box) == []
    box.sh("echo b >a; git add a")
    assert "held back" not in box.cli("apply").stderr
    box.sh(f"git update-index --no-{flag} .env")
    assert "make git track a file of secrets" in box.cli("apply").stderr


def test_secrets_return_although_the_file_is_now_masked_less(box):
    commit(box, {"a": "a"})
    put(box.work, {".env": "PORT=1\n"})
    git(box, "add", ".env")
    git(box, "update-index", "--skip-worktree", ".env")
    put(box.work, {".env": ENV + f"A={MARK}\n"})
    box.sh("sed -i s/3000/4000/ .env")
    git(box, "update-index", "--no-skip-worktree", ".env")
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000") + f"A={MARK}\n"


def test_a_linked_worktree_and_a_nested_repository_have_their_own_index(box):
    commit(box, {"a.pem": KEY})
    git(box, "remote", "add", "origin", f"https://me:{MARK}@git.example.test/app.git")
    git(box, "worktree", "add", "-q", box.top / "tree")
    git(box, "clone", "-q", box.work, box.top / "tree/nested")
    put(box.top / "tree", {".env": ENV, "nested/b.pem": KEY})
    done = box.run("sh", "-c", f"git remote -v; grep -rl {MARK} .", cwd=box.top / "tree")
    assert f"me:{PLACEHOLDER}" in done.stdout
    assert sorted(line for line in done.stdout.splitlines() if line.startswith(".")) == ["./a.pem", "./nested/a.pem"]


def test_packages_and_samples_are_shown(box):
    put(box.work, {"node_modules/a/test/key.pem": KEY, ".venv/lib/site-packages/a/.env": ENV, ".env.example": ENV})
    assert len(readable_secrets(box)) == 3


def test_what_a_guest_made_is_shown_until_the_user_edits_it(box):
    box.sh(f"printf %s '{ENV}' >.env; printf %s '{KEY}' >dev.key")
    assert readable_secrets(box) == ["./.env", "./dev.key"]
    assert box.cli("apply").returncode == 0
    assert readable_secrets(box) == ["./.env", "./dev.key"]
    put(box.work, {".env": ENV + "MINE=hunter\n"})
    assert readable_secrets(box) == ["./dev.key"]


def test_secrets_are_masked_behind_links(box):
    put(box.work, {"config/development": ENV, "web/.env": ENV})
    (box.work / ".env").symlink_to("config/development")
    os.link(box.work / "web/.env", box.work / "copy")
    assert MARK not in box.sh("cat config/development copy .env")
    assert box.sh("cat .env", ["--show", ".env"]) == ENV

    box.sh("sed -i s/3000/4000/ config/development")
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000")
    box.sh("sed -i s/4000/5000/ .env")
    assert "replace a link to a file of secrets" in box.cli("apply").stderr
    assert (box.work / ".env").is_symlink()


def test_credentials_stay_hidden_under_their_other_names(box):
    put(box.work, {"aws/credentials": MARK, "ssh/config": "Host a\n", "cluster": MARK})
    put(box.home, {".ssh/id_ed25519": MARK, ".aws/config": ""})
    (box.home / ".aws/credentials").symlink_to(box.work / "aws/credentials")
    (box.home / ".ssh/config").symlink_to(box.work / "ssh/config")
    os.link(box.home / ".ssh/id_ed25519", box.work / "backup")
    done = box.run("sh", "-c", f"grep -r {MARK} .; cat ssh/config", env={"KUBECONFIG": f"/none:{box.work}/cluster"})
    assert done.stdout == "Host a\n"


def test_a_folder_volume_is_masked_and_a_named_file_is_not(box):
    put(box.top, {"data/.env": ENV})
    put(box.home, {".ssh/id_rsa": KEY})
    assert readable_secrets(box, "/data", ["-v", f"{box.top}/data:/data"]) == []
    assert readable_secrets(box, "/data", ["-v", f"{box.top}/data:/data", "--show", "/data/.env"]) == ["/data/.env"]
    assert box.sh("cat /.env", ["-v", f"{box.top}/data/.env:/.env:ro"]) == ENV
    assert box.sh("cat /keys/id_rsa", ["-v", f"{box.home}/.ssh:/keys:ro"]) == KEY


def test_a_toolchains_settings_are_masked(box):
    conda = box.home / "conda"
    put(conda, {".condarc": f"channels: [https://me:{MARK}@conda.example.test/c]\n", "conda-meta/history": "",
                "envs/lib/etc/conda/activate.d/vars.sh": f"export DB_PASSWORD={MARK}\nexport MODE=fast\n",
                "bin/tool": "#!/bin/sh\n"})
    done = box.run("grep", "-rh", ".", conda, env={"PATH": f"/usr/bin:/bin:{conda}/bin"})
    assert "MODE=fast" in done.stdout and "@conda.example.test/c" in done.stdout and MARK not in done.stdout


def test_the_systems_settings_are_masked_but_not_as_shipped(root_box):
    box = root_box
    etc = box.top / "etc"
    shutil.copytree("/etc", etc, symlinks=True, ignore_dangling_symlinks=True)
    put(etc, {"pip.conf": f"[global]\nindex-url = https://me:{MARK}@pypi.example.test/\n",
              "shop/app.yml": f"db:\n  password: {MARK}\n  port: 5432\n"})
    if box.host("unshare", "-m", "true").returncode:
        pytest.skip("needs a mount namespace")
    box.prefix = ["unshare", "-m", "sh", "-c", f'mount --bind {etc} /etc && exec "$@"', "sh"]
    assert readable_secrets(box, "/etc") == []
    assert "port: 5432" in box.sh("ls /etc /etc/shop >/dev/null; cat /etc/shop/app.yml")
    shipped = box.host("dpkg-query", "-W", "-f", "${Conffiles}\n").stdout.splitlines()
    sums = dict(line.split()[:2] for line in shipped if line.startswith(" /etc/") and len(line.split()) == 2)

    def is_public(path):
        return path.stat().st_mode & 0o004 and all(folder.stat().st_mode & 0o001 for folder in path.parents)

    def digests(run):
        return set(run("md5sum", *sums).stdout.splitlines())
    public = {line for line in digests(box.host)
              if sums[line[34:]] == line[:32] and is_public(etc / line[39:])}
    assert public and public - digests(box.run) == set()


def test_a_secret_that_the_user_adds_during_a_run_is_masked(box):
    put(box.work, {".env": "PORT=1\n"})
    script = "exec 3<.env; cat .env; read x; cat .env; cat <&3; echo end"
    run = box.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert run.stdout.readline() == "PORT=1\n"
    with open(box.work / ".env", "a") as file:
        file.write(f"API_KEY={MARK}\n")
    time.sleep(0.3)
    seen = run.communicate("\n", timeout=60)[0]
    assert f"API_KEY={PLACEHOLDER}" in seen and MARK not in seen and seen.endswith("PORT=1\nend\n")


@pytest.mark.parametrize("edit", ["sed -i s/3000/4000/ .env", "sed s/3000/4000/ .env >new; mv new .env",
                                  "text=$(sed s/3000/4000/ .env); echo \"$text\" >.env"])
@pytest.mark.parametrize("flags", [[], ["--show", ".env"]])
def test_an_edit_lands_with_the_secrets_restored(box, edit, flags):
    put(box.work, {".env": ENV})
    (box.work / ".env").chmod(0o600)
    box.sh(edit, flags)
    said = everything_review_says(box)
    assert "-PORT=3000\n+PORT=4000\n API_KEY=" + PLACEHOLDER in said and MARK not in said
    assert stored_secrets(box) == [] and readable_secrets(box) == []
    assert box.sh("cat .env", ["--rm", "--show", ".env"]) == ENV.replace("3000", "4000")
    assert stored_secrets(box) == []
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000")
    assert (box.work / ".env").stat().st_mode & 0o777 == 0o600
    assert readable_secrets(box) == []


def test_a_file_that_is_rewritten_as_it_was_is_no_change(box):
    put(box.work, {".env": ENV})
    box.sh("cp .env /tmp/a; rm .env; cp /tmp/a .env")
    assert box.cli("diff").stdout == ""
    box.cli("apply")
    assert (box.work / ".env").read_text() == ENV


@pytest.mark.parametrize("edit, harm", [
    ("rm .env", "delete a file of secrets"),
    ("rm .env; mkdir .env; touch .env/a", "replace a file of secrets"),
    ("echo PORT=1 >.env", "(API_KEY, DATABASE_URL)"),
    ("sed -i s/API_KEY/TITLE/ .env", "(API_KEY)"),
    ("sed -i s/db.example/other.example/ .env", "(DATABASE_URL)"),
    ("head -c 2000000 /dev/zero >>.env", "replace a file of secrets"),
])
def test_any_other_change_to_a_secret_stays_held_unless_named(box, edit, harm):
    put(box.work, {".env": ENV})
    box.sh(edit + "; echo a >code")
    assert MARK not in everything_review_says(box)
    assert harm in json.loads(box.cli("diff", "--json").stdout)["changes"][0]["alters_secrets"]
    for flags in [], ["--force"], ["--", "."]:
        assert harm in box.cli("apply", *flags).stderr
        assert (box.work / ".env").read_text() == ENV and (box.work / "code").exists()
    assert box.cli("apply", "--", ".env").returncode == 0
    landed = (box.work / ".env").read_bytes() if (box.work / ".env").is_file() else b""
    assert landed != ENV.encode() and f"{MARK}@other".encode() not in landed and f"TITLE={MARK}".encode() not in landed


@pytest.mark.parametrize("edit", ["sed -i s,/shop,/test, .env", "sed -i s/^API/#API/ .env", "mv .env .env.local"])
def test_a_secret_is_kept_before_it_is_dropped(box, edit):
    put(box.work, {".env": ENV})
    box.sh(edit)
    said = box.cli("diff").stderr
    assert "will not be carried over" in said and (".env.local will land with placeholders" in said) == ("mv" in edit)
    assert "without the secret, and keeps a copy" in box.cli("apply").stderr

    put(box.state, {"agentsentry/kept": "in the way"})
    assert box.cli("apply", "--", ".env").returncode == 1 and (box.work / ".env").read_text() == ENV
    (box.state / "agentsentry/kept").unlink()
    done = box.cli("apply", "--", ".env")
    assert box.cli("prune", "--all").returncode == 0
    [kept] = stored_secrets(box)
    assert done.returncode == 0 and f"kept the old .env, with its secrets, as {kept}\n" in done.stderr
    assert kept.read_text() == ENV and kept.stat().st_mode & 0o777 == 0o600
    assert readable_secrets(box, "/top", ["-v", f"{box.top}:/top:ro"]) == []


def test_what_a_guest_writes_while_it_is_shown_secrets_is_masked_but_lands_whole(box):
    put(box.work, {".env": ENV, "a.pem": KEY, ".env.local": "PORT=1\n"})
    script = "cp .env .env.bak; cp a.pem b.pem; cat .env >>.env.local; . ./.env; echo COPY=$API_KEY >>.env"
    box.sh(script, ["--name", "s", "--show", ".env", "--show", "a.pem"])
    said = everything_review_says(box)
    assert "+COPY=" + PLACEHOLDER in said and MARK not in said and "will land with placeholders" not in said
    assert readable_secrets(box, flags=["--name", "s"]) == []
    box.sh("sed -i s/3000/4000/ .env.bak; echo KEY=own >.env.test", ["--name", "s"])
    assert box.sh("cat .env.test", ["--name", "s"]) == "KEY=own\n"
    assert readable_secrets(box, flags=["--name", "s", "--show", ".env.bak"]) == ["./.env.bak"]
    assert box.cli("diff").returncode == 0 and box.cli("apply").returncode == 0
    assert [(box.work / name).read_text() for name in (".env", ".env.bak", ".env.local", "b.pem", ".env.test")] == [
        ENV + f"COPY={MARK}\n", ENV.replace("3000", "4000"), "PORT=1\n" + ENV, KEY, "KEY=own\n"]
    assert box.cli("prune", "--all").returncode == 0
    assert stored_secrets(box) == [] and readable_secrets(box) == []


@pytest.mark.parametrize("runs_first", [False, True])
def test_secrets_held_by_the_first_release_are_concealed_and_land(box, runs_first):
    """The fixture is that release's store after `cp .env .env.bak; sed -i s/3000/4000/ .env`."""
    sandbox = box.state / "agentsentry/sandboxes/old"
    shutil.copytree(Path(__file__).parent / "fixtures/held-1-secrets", sandbox / "workspace")
    (sandbox / "record").write_text("\0".join(["agentsentry sandbox", "1", "", str(box.work), "", "", ""]))
    put(box.work, {".env": ENV})
    assert len(stored_secrets(box)) == 2
    if runs_first:
        assert readable_secrets(box) == []
    said = everything_review_says(box)
    assert "+PORT=4000\n API_KEY=" + PLACEHOLDER in said and MARK not in said
    assert box.cli("apply", "--force").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000") and (box.work / ".env.bak").read_text() == ENV


def test_a_hint_says_when_it_would_show_secrets(box):
    put(box.home, {"mono/.env": ENV, "mono/notes": "plain", ".ssh/config": "Host a\n"})
    (box.work / ".env").symlink_to(box.home / "mono/.env")
    for path, shows in (".env", True), (box.home / ".ssh/config", True), (box.home / "mono/notes", False):
        done = box.run("cat", path, flags=["--result", box.top / "result.json"])
        assert " with -v " in done.stderr and ("show the guest its secrets" in done.stderr) == shows
        assert json.loads((box.top / "result.json").read_text())["denials"][0].get("hint_shows_secrets", False) == shows
    assert "show the guest its secrets" in box.run("ls", box.home / ".ssh").stderr


def test_each_key_is_named_once(box):
    put(box.work, {".env": "#API_KEY=a\n# API_KEY=b\n", "secrets.json": '{"prod":{"password":"a"},"dev":{"key":"b"}}'})
    box.sh("echo >.env; echo {} >secrets.json")
    said = box.cli("apply").stderr
    assert "(API_KEY)" in said and "(prod.password, dev.key)" in said


def test_a_secret_that_the_user_adds_meanwhile_merges_and_is_never_stored(box):
    put(box.work, {".env": ENV})
    box.sh("sed -i s/3000/4000/ .env")
    put(box.work, {".env": ENV + f"K2={MARK}\n"})
    seen = box.sh("cat .env; echo DEBUG=1 >>.env")
    assert "4000" in seen and "K2=" + PLACEHOLDER in seen and MARK not in seen + everything_review_says(box)
    assert box.cli("apply").returncode == 0 and stored_secrets(box) == []
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000") + f"K2={MARK}\nDEBUG=1\n"
    assert box.cli("apply", "--undo").returncode == 0 and (box.work / ".env").read_text() == ENV + f"K2={MARK}\n"


def test_a_secret_that_the_user_adds_in_a_conflict_is_kept(box):
    put(box.work, {".env": ENV})
    box.sh("sed -i s/3000/4000/ .env")
    put(box.work, {".env": ENV.replace("3000", "5000") + "K2=hunter\n"})
    done = box.cli("apply")
    assert done.returncode == 1 and "the host has changed it since" in done.stderr and "held back" not in done.stderr
    said = box.cli("apply", "--force").stderr
    assert "the host's newer file has (K2)" in said and "hunter" in (box.work / ".env").read_text()
    assert "kept the old .env" in box.cli(*said.split("`")[1].split()[1:]).stderr
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000")


def test_a_copy_or_a_link_never_gets_the_secrets(box):
    put(box.work, {".env": ENV, "app/.env": ENV})
    box.sh("cp .env .env.bak; ln .env a; ln .env z; echo DEBUG=1 >>.env; touch app/.env; ln app/.env b; mv app moved")
    done = box.cli("apply")
    assert "moved/.env, which lands only with app/.env" in done.stderr
    assert (box.work / ".env").read_text() == ENV + "DEBUG=1\n" and (box.work / "app/.env").read_text() == ENV
    for name in ".env.bak", "a", "z":
        assert MARK not in (box.work / name).read_text()
    assert "moved/.env has placeholders" in box.cli("apply", "--", "app/.env").stderr
    assert MARK not in (box.work / "b").read_text() + (box.work / "moved/.env").read_text()


def test_a_hidden_key_is_neither_shown_nor_lost(box):
    put(box.work, {"keys/a.pem": KEY, "keys/notes": KEY, "b.pem": KEY})
    box.sh("rm -r keys; echo new >b.pem")
    assert MARK not in everything_review_says(box)
    box.cli("apply", "--force")
    assert [(box.work / name).read_text() for name in ("keys/a.pem", "keys/notes", "b.pem")] == [KEY] * 3
    assert box.cli("apply", "--", "b.pem").returncode == 0
    assert (box.work / "b.pem").read_text() == "new\n"


def test_a_secret_that_the_user_rotates_meanwhile_stays_rotated(box):
    put(box.work, {".env": ENV})
    box.sh("sed -i s/3000/4000/ .env")
    put(box.work, {".env": ENV.replace(MARK, "Rotated7Key")})
    assert "Rotated7Key" not in everything_review_says(box)
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace(MARK, "Rotated7Key").replace("3000", "4000")


def test_secrets_return_although_the_user_has_tracked_the_file_since(box):
    commit(box, {"a": "a"})
    put(box.work, {".env": ENV})
    box.sh("sed -i s/3000/4000/ .env")
    git(box, "add", ".env")
    assert box.cli("apply").returncode == 0
    assert (box.work / ".env").read_text() == ENV.replace("3000", "4000")


def test_git_works_and_keeps_its_token(box):
    commit(box, {"a": "a"})
    git(box, "remote", "add", "origin", f"https://me:{MARK}@git.example.test/app.git")
    git(box, "config", "http.https://git.example.test/.extraheader", f"AUTHORIZATION: basic {MARK}")
    git(box, "update-ref", "-m", f"pull https://me:{MARK}@git.example.test/app.git", "refs/heads/old", "HEAD")
    assert readable_secrets(box) == []
    box.sh(f"git config pull.rebase true; git checkout -q old; {' '.join(GIT)} commit -q --allow-empty -m second")
    assert box.cli("apply", "--", ".git/config", ".git").returncode == 0
    assert git(box, "config", "pull.rebase") == "true\n" and "second" in git(box, "log", "-1")
    assert (box.work / ".git/config").read_text().count(MARK) == 2 and MARK in git(box, "reflog", "old")

    box.sh("git config remote.origin.url $(git config remote.origin.url | sed s/git.example/other.example/)")
    assert "change or remove a secret" in box.cli("apply", "--force").stderr
    assert "other" not in git(box, "config", "remote.origin.url")


def test_a_guest_cannot_unmask_a_file_by_staging_it(box):
    commit(box, {"a": "a"})
    put(box.work, {".env": ENV})
    box.sh(f"echo b >a; git add -A; {' '.join(GIT)} commit -qm all")
    assert readable_secrets(box) == []
    assert "make git track a file of secrets" in box.cli("apply", "--force").stderr
    assert (box.work / "a").read_text() == "b\n" and git(box, "ls-files") == "a\n"
    assert box.cli("apply", "--", ".git/index").returncode == 0
    assert git(box, "ls-files") == ".env\na\n"


def test_writing_through_never_touches_a_secret(box):
    commit(box, {"test.pem": KEY})
    put(box.work, {".env": ENV, "sub/.env": ENV, "notes": KEY})
    os.utime(box.work / ".env", (1e9, 1e9))
    for attempt in "echo >>.env", "rm -f .env", "mv .env a", "ln .env a", "echo >a; mv a .env", "chmod 0 .env":
        done = box.run("sh", "-c", attempt, flags=WRITE)
        assert done.returncode != 0 and f"--show {box.work}/.env" in done.stderr, attempt
    script = f"git add .env; (cd sub; git init -q; git add .env); mv notes b; mv sub c; grep -rl {MARK} ."
    assert box.run("sh", "-c", script, flags=WRITE).stdout == "./test.pem\n"
    assert MARK not in box.sh("cat .env")
    assert (box.work / ".env").read_text() == ENV


def test_writing_through_a_guest_keeps_its_own_secrets(box):
    put(box.work, {".env": "PORT=1\n"})
    script = f"""echo KEY={MARK} >>.env; printf %s '{KEY}' >a; mv a a.key; echo KEY={MARK} >.env.b
                 sleep 0.2; grep -l {MARK} .env* *; rm .env* a.key"""
    assert box.sh(script, WRITE).split() == [".env", ".env.b", "a.key"]


def test_records_are_for_their_owner_alone(box):
    names = ["audit", "result", "learn", "trace-file"]
    put(box.top, {"result": "old"})
    box.sh("true", ["--trace=all"] + [f"--{name}={box.top / name}" for name in names], umask=0o022)
    assert box.cli("report", box.top / "audit", "--html", box.top / "page", umask=0o022).returncode == 0
    assert [name for name in names + ["page"] if (box.top / name).stat().st_mode & 0o777 != 0o600] == []


def test_many_globs_still_hide_and_show_the_right_files(box):
    put(box.work, {"hidden-49999": "a", "plain": "b", "shown-49999/.env": ENV, ".env": ENV})
    policy = {"version": 1, "hide": [f"hidden-{n}" for n in range(50000)], "show": [f"shown-{n}" for n in range(50000)]}
    put(box.top, {"policy.json": json.dumps(policy)})
    assert box.sh(f"ls; grep -rl {MARK} .", ["--policy", box.top / "policy.json"]).split() == [
        "plain", "shown-49999", "./shown-49999/.env"]
