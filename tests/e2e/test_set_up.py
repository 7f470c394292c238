"""The caller's own set-up carries over, without its secrets: git's settings, certificates and terminfo."""

import functools
import http.server
import shutil
import ssl
import threading

import pytest

from test_view import link, put

both_homes = pytest.mark.parametrize("flags", [[], ["--name", "kept"]], ids=["fresh", "kept"])


def on_host(box, script, **options):
    done = box.host("bash", "-euo", "pipefail", "-c", script, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def agree(box, script, flags=(), **options):
    """The host's git is the referee."""
    expected = on_host(box, script, **options)
    assert box.sh(script, flags=flags, **options) == expected
    return expected


@both_homes
@pytest.mark.parametrize("folder, config, variable", [
    (".config/git", "", None), ("moved/git", "", "XDG_CONFIG_HOME"),
    ("dot files", "[core]\nexcludesFile = ~/dot files/ignore\nattributesFile = {home}/dot files/attributes\n", None),
])
def test_global_ignores_and_attributes_apply(box, flags, folder, config, variable):
    put(box.home / ".config/git/ignore", "code\n")
    put(box.home / folder / "ignore", "notes\n")
    put(box.home / folder / "attributes", "code eol=crlf\n")
    put(box.home / ".gitconfig", config.format(home=box.home))
    on_host(box, "git init -q; touch notes code")
    env = {variable: str(box.home / "moved")} if variable else {}
    assert agree(box, "git status -s; git check-attr eol code", flags, env=env) == "?? code\ncode: eol: crlf\n"


@both_homes
@pytest.mark.parametrize("condition, applies", [
    ("gitdir:~/job/", True), ("gitdir:./job/", True), ("gitdir:job/", True), ("gitdir/i:~/JOB/", True),
    ("gitdir:{home}/j*/app/.git", True), ("gitdir:~/job", False), ("gitdir:~/other/", False), ("onbranch:trunk", True),
    ("onbranch:other", False), ("hasconfig:remote.*.url:ssh://git@example.com/**", True),
])
def test_the_identity_is_the_one_that_the_host_would_choose(box, flags, condition, applies):
    put(box.home / ".gitconfig", f'[user]\nemail = home\n[includeIf "{condition.format(home=box.home)}"]\npath = a/b\n')
    put(box.home / "a/b", "[include]\npath = c\n")
    put(box.home / "a/c", "[user]\nemail = job\n")
    project = put(box.home / "job/app/file").parent
    on_host(box, "git init -qb trunk; git remote add origin ssh://git@example.com/app", cwd=project)
    assert agree(box, "git config user.email", flags, cwd=project) == ("job\n" if applies else "home\n")


def test_the_last_value_stands_and_a_guest_can_replace_it(box):
    put(box.home / ".config/git/config", "[user]\nname = first\nemail = first\n")
    put(box.home / ".gitconfig", '[includeIf "gitdir:/"]\npath = more\n[user]\nname = last\n')
    put(box.home / "more", "[user]\nname = included\nemail = included\n")
    assert agree(box, "git init -q; git config user.name; git config user.email") == "last\nincluded\n"
    assert box.sh("git config --global user.name own; git config user.name") == "own\n"


def test_a_condition_may_name_the_project_through_a_link(box):
    link(box.home / "job", box.work)
    put(box.home / ".gitconfig", '[includeIf "gitdir:~/job/"]\npath = job.inc\n')
    put(box.home / "job.inc", "[user]\nemail = job\n")
    assert on_host(box, "cd ~/job; git init -q; git config user.email") == box.sh("git config user.email") == "job\n"


@pytest.mark.parametrize("text", [
    '[user] name = " A \\"B\\" \\\\ ; C" # note\n', "\ufeff[USER]\r\n\tNAME = A \\\r\n B\r\n", "[user]\nname=A\\tB\\nC",
    '[alias]\nx = "!f \\\n[user] name = wrong"\n[user]\nname = A\n[user "x"]\nname = B\n[user.y]\nname = C\n',
    '[user]\nsigningKey\nname = A""  B ; note\n',
])
def test_settings_are_read_as_git_reads_them(box, text):
    env = {"GIT_CONFIG_GLOBAL": str(put(box.home / "elsewhere", text))}
    put(box.home / ".gitconfig", "[user]\nemail = unread\n")
    assert "A" in agree(box, "git config user.name; ! git config user.email", env=env)


@pytest.mark.parametrize("text", ["[include]\npath = .gitconfig\npath = .gitconfig\npath = pipe\n", '[a "\\', 'a = "'])
def test_broken_settings_stop_no_run(box, text):
    put(box.home / ".gitconfig", f"[user]\nname = A\n{text}")
    on_host(box, "mkfifo ~/pipe")
    assert box.sh("git config user.name") == "A\n"


@both_homes
def test_no_credential_comes_with_the_settings(box, flags):
    put(box.home / ".netrc", "hunter2\n")
    put(box.home / "more", "[user]\nname = A\nsigningKey = hunter2\n[http]\nextraHeader = hunter2\n")
    put(box.home / ".gitconfig", """# hunter2
        [user] name = A # hunter2
        [core] excludesFile = ~/.netrc
        [credential] helper = "!echo password=hunter2"
        [url "https://hunter2@example.com/"] insteadOf = https://example.com/
        [http "https://hunter2@example.com/"] sslCAInfo = /etc/ssl
        [alias] up = !curl -u me:hunter2
        [filter "crypt"] clean = openssl enc -k hunter2
        [filter "lfs"] clean = TOKEN=hunter2 git-lfs clean
        [includeIf "gitdir:/"] path = more
        [includeIf "hasconfig:remote.*.url:https://me:hunter2@example.com/**"] path = more
    """)
    assert box.sh("git config user.name; ! grep -r hunter2 ~", flags=flags) == "A\n"


def test_a_file_is_not_committed_without_a_filter_that_was_left_out(box):
    put(box.home / ".gitconfig", '[filter "crypt"]\nclean = tr a-z hunter2\nrequired = false\n')
    on_host(box, "git init -q; echo 'plain filter=crypt' >.gitattributes; echo text >plain")
    done = box.run("git", "add", "plain")
    assert done.returncode != 0 and "crypt" in done.stderr


@both_homes
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_stores_a_pointer(box, flags):
    env = {"GIT_CONFIG_NOSYSTEM": "1"}
    on_host(box, "git init -q; git lfs install; git lfs track '*.bin'; seq 1000 >a.bin", env=env)
    assert "oid sha256:" in box.sh("git add a.bin; git show :a.bin", flags=[*flags, "-e", *env], env=env)


def test_a_kept_home_follows_the_host_and_keeps_the_guests_edits(box):
    flags, script = ["--name", "kept"], "git config user.name; git config user.email || :; cat ~/.config/*/ignore || :"
    put(box.home / ".gitconfig", "[user]\nname = First\n")
    box.sh("mkdir -p ~/.config/tool", flags=flags)
    put(box.home / ".gitconfig", "[user]\nname = Second\n")
    assert box.sh(f"{script}; git config --global user.name Own", flags=flags) == "Second\n"
    put(box.home / ".gitconfig", "[user]\nname = Third\nemail = new\n")
    ignore = put(box.home / ".config/git/ignore", "notes\n")
    assert box.sh(script, flags=flags) == "Own\nnew\nnotes\n"
    ignore.unlink()
    assert box.sh(script, flags=flags) == "Own\nnew\n"


def test_settings_reach_a_kept_home_whose_guest_made_their_folder(box):
    box.sh("mkdir -p ~/.config/git", flags=["--name", "kept"])
    put(box.home / ".config/git/ignore", "notes\n")
    assert box.sh("cat ~/.config/git/ignore", flags=["--name", "kept"]) == "notes\n"


@pytest.fixture
def company(box):
    """The port of a server that only ~/ca/both.pem vouches for. That file holds the server's key too."""
    on_host(box, """mkdir ~/ca; cd ~/ca; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \\
        -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout - >both.pem; chmod 600 both.pem
        ln -s both.pem "$(openssl x509 -hash -noout -in both.pem).0"; git init -q --bare ~/site/app
        git -C ~/site/app update-server-info""")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.home / "ca/both.pem")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=box.home / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


CURL = "curl -sSf"
PYTHON = "python3 -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'"


@pytest.mark.parametrize("client, place, text, flags", [
    (CURL, "$CURL_CA_BUNDLE", "{ca}/both.pem", []), (PYTHON, "$SSL_CERT_FILE", "{ca}/both.pem", ["--read-only"]),
    (PYTHON, "$SSL_CERT_DIR", "/none:{ca}", []), (CURL, ".curlrc", "user = me:hunter2\n--cacert {ca}/both.pem\n", []),
    ("git ls-remote", ".gitconfig", "[http]\nsslCAInfo = ~/ca/both.pem\n", ["--name", "kept"]),
])
def test_the_companys_authority_is_trusted_and_its_key_stays_out(box, company, client, place, text, flags):
    script = f"{client} https://localhost:{company}/app/"
    flags = [*flags, "--allow-net", f"localhost:{company}"]
    assert box.run("sh", "-c", script, flags=flags).returncode != 0
    text = text.format(ca=box.home / "ca")
    env = {place[1:]: text} if place[0] == "$" else {}
    if not env:
        put(box.home / place, text)
    box.sh(f"{script}; ! grep -rE 'PRIVATE|hunter2' ~ /etc/agentsentry", flags=flags, env=env)


@pytest.mark.parametrize("file, text, variable", [
    (".npmrc", "_authToken=hunter2\ncafile={}\n", "npm_config_cafile"),
    (".condarc", "ssl_verify: '{}'", "CONDA_SSL_VERIFY"),
    (".config/pip/pip.conf", "[global]\ncert = {} \nclient-cert = /none\n", "PIP_CERT"),
    (".cargo/config.toml", '[http]\ncainfo = "{}" # ours\n', "CARGO_HTTP_CAINFO"),
])
def test_a_tools_own_setting_becomes_its_variable(box, file, text, variable):
    whole = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    cut_short = "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nBBBB\n-----END CERTIFICATE-----\n"
    put(box.home / file, text.format(put(box.home / "our ca.pem", f"note\n{whole}{cut_short}")))
    assert box.sh(f'cat "${variable}"; ls -A ~') == whole
    assert box.sh(f"echo ${variable}", flags=["-e", f"{variable}=named"]) == "named\n"


def test_a_variable_passes_only_if_the_guest_can_use_it(box):
    ours = str(put(box.home / "ca.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"))
    env = {"SSL_CERT_DIR": "/etc", "DENO_CERT": "/none", "PIP_CERT": str(put(box.home / "notes", "text")),
           "SSL_CERT_FILE": ours, "NODE_EXTRA_CA_CERTS": ours}
    script = 'cmp "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS"; echo "$SSL_CERT_DIR ${DENO_CERT-unset} ${PIP_CERT-unset}"'
    assert box.sh(script, env=env) == "/etc unset unset\n"


@pytest.mark.parametrize("folder, variable", [(".terminfo", "UNUSED"), ("app", "TERMINFO"), ("app", "TERMINFO_DIRS")])
def test_a_terminals_own_description_comes_alone(box, folder, variable):
    put(box.work / "source", "home-made|a terminal,\n\tcolors#77,\n")
    notes = put(box.home / folder / "notes")
    on_host(box, f"tic -o ~/{folder} source")
    assert box.sh(f"tput colors; test ! -e {notes}", env={"TERM": "home-made", variable: str(notes.parent)}) == "77\n"
