"""Real clients reach a granted name unconfigured, and real servers serve inside and through -p."""

import glob
import io
import json
import socket
import ssl
import subprocess
import tarfile
import zipfile

import pytest
from net_mocks import NameServer, port_of, serve_folder

pytest_plugins = ["net_mocks"]

GO = """package main
import ("io"; "log"; "net/http"; "os")
func main() { r, err := http.Get(os.Args[1]); if err != nil { log.Fatal(err) }; io.Copy(os.Stdout, r.Body) }
"""
JAVA = """class Get { public static void main(String[] arguments) throws Exception {
    new java.net.URL(arguments[0]).openStream().transferTo(System.out); } }
"""
NGINX = """daemon off; pid /tmp/nginx.pid; error_log stderr; worker_processes 2; events {}
http { access_log off; sendfile on; client_body_temp_path /tmp/a; proxy_temp_path /tmp/b; fastcgi_temp_path /tmp/c;
       uwsgi_temp_path /tmp/d; scgi_temp_path /tmp/e; server { listen 80; root .; } }
"""


def publish_repository(box, site, url):
    script = """git init -q source; cd source; echo reached >page; git add page
        git -c user.name=test -c user.email=test@example.com commit -qm page
        git clone -q --bare . "$0/repository"; git -C "$0/repository" update-server-info"""
    assert box.host("sh", "-ec", script, site).returncode == 0


def publish_wheel(box, site, url):
    (site / "simple/sample").mkdir(parents=True)
    with zipfile.ZipFile(site / "simple/sample/sample-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sample.py", "reached\n")
        wheel.writestr("sample-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n")
        wheel.writestr("sample-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("sample-1.0.dist-info/RECORD", "")


def publish_package(box, site, url):
    manifest = {"name": "sample", "version": "1.0.0"}
    with tarfile.open(site / "sample.tgz", "w:gz") as archive:
        for name, text in ("package.json", json.dumps(manifest)), ("page", "reached\n"):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/sample.tgz"}}}
    (site / "sample").write_text(json.dumps({"name": "sample", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))


def compiled(name, source, *command):
    def build(box, site, url):
        (box.work / name).write_text(source)
        done = box.host(*command, name, timeout=600)
        assert done.returncode == 0, done.stderr
    return build


def client(name, script, prepare=None, scheme="http", is_long=True):
    return pytest.param(script, prepare, scheme, id=name, marks=[pytest.mark.long] * is_long)


# Each script fetches from the site at $1, and prints "reached".
CLIENTS = [
    client("curl", "curl -sSf $1/page", is_long=False),
    client("curl-https", "curl -sSf --cacert certificate $1/page", scheme="https", is_long=False),
    client("busybox", "busybox wget -qO- $1/page", is_long=False),
    client("git", "git clone -q $1/repository /tmp/clone && cat /tmp/clone/page", publish_repository, is_long=False),
    client("node", "node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' $1/page"),
    client("c-ares", """node -e 'const url = new URL(process.argv[1]); require("dns").promises.resolve4(url.hostname)
        .then(([address]) => fetch(`http://${address}:${url.port}/page`)).then(r => r.text()).then(console.log)' $1"""),
    client("pip", """python3 -m pip install -q --retries 0 --disable-pip-version-check --cert certificate \\
        -i $1/simple -t /tmp/site sample && cat /tmp/site/sample.py""", publish_wheel, "https"),
    client("npm", """cd /tmp && npm install --silent --no-audit --no-update-notifier --fetch-retries 0 --registry $1 \\
        sample && cat node_modules/sample/page""", publish_package),
    client("java", "java Get $1/page", compiled("Get.java", JAVA, "javac")),
    client("go", "./get $1/page", compiled("get.go", GO, "env", "CGO_ENABLED=0", "GOPROXY=off", "go", "build")),
    client("musl", "./get $1", compiled("get.c", r"""#include <netdb.h>
        #include <stdio.h>
        #include <string.h>
        int main(int count, char **arguments) {
            char *host = arguments[1] + 7, *port = strchr(host, ':'); struct addrinfo *found; *port++ = 0;
            return getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) ||
                connect(socket(found->ai_family, SOCK_STREAM, 0), found->ai_addr, found->ai_addrlen) ||
                puts("reached") < 0;
        }""", "musl-gcc", "-static", "-o", "get")),
]


def tls_for(box, name):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}", "-keyout", box.top / "key",
                    "-out", box.work / "certificate"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.work / "certificate", box.top / "key")
    return context


@pytest.mark.parametrize("script, prepare, scheme", CLIENTS)
def test_client_reaches_a_granted_name_and_no_other(box, loopback, script, prepare, scheme):
    site = box.top / "site"
    site.mkdir()
    (site / "page").write_text("reached\n")
    tls = tls_for(box, "registry.test") if scheme == "https" else None
    port, other_port = (port_of(serve_folder(loopback.bind(), site, tls)) for _ in range(2))
    names = NameServer(loopback, {"registry.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]})
    if prepare:
        prepare(box, site, f"{scheme}://registry.test:{port}")

    def run(target):
        flags = ["--rm", "--allow-net", f"registry.test:{port}", "--allow-net", f"127.0.0.1:{port}", *names.flags]
        return box.run("sh", "-c", script, "sh", f"{scheme}://{target}", flags=flags)

    done = run(f"registry.test:{port}")
    assert (done.returncode, done.stdout.strip()) == (0, "reached"), done.stderr
    for target, hint in (f"other.test:{port}", "other.test"), (f"registry.test:{other_port}",) * 2:
        done = run(target)
        assert done.returncode != 0 and f"--allow-net {hint}" in done.stderr, done.stderr
    assert set(names.asked) == {"registry.test"}


POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/bin")
# How to start each server, its port, and a client that prints "served" for the port in $1.
SERVERS = [
    pytest.param(f"echo '{NGINX}' >nginx.conf; echo served >page; exec /usr/sbin/nginx -e stderr -p $PWD -c nginx.conf",
                 80, "curl -sf 127.0.0.1:$1/page", id="nginx"),
    pytest.param("exec redis-server --save ''", 6379, "redis-cli -p $1 echo served", id="redis"),
    pytest.param(f"{POSTGRES}/initdb -N -U test -D /tmp/data && exec {POSTGRES}/postgres -D /tmp/data -k /tmp", 5432,
                 f"""{POSTGRES}/psql -h 127.0.0.1 -p $1 -U test -Atc "select 'served'" postgres""",
                 id="postgresql", marks=pytest.mark.long),
]


@pytest.mark.parametrize("start, port, ask", SERVERS)
def test_server_serves_inside_and_through_a_published_port(box, start, port, ask):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        published = port_of(probe)
    script = f"""({start}) >&2 & set -- {port}
        until {ask} 2>/dev/null; do kill -0 $! || exit; sleep 0.05; done; wait"""
    with open(box.top / "log", "w") as log:
        server = box.start("run", "--rm", "--timeout", "120s", "-p", f"{published}:{port}", "--", "sh", "-c", script,
                           stderr=log)
    assert server.stdout.readline() == "served\n", (box.top / "log").read_text()
    assert box.host("sh", "-c", ask, "sh", published).stdout == "served\n"
