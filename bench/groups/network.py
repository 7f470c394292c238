"""A download from the host, and traffic on the sandbox's own loopback. Each command times itself."""

import socket
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator

from ..jobs import Failure, Group, Job, Sample, Site, Trial, Unit
from ..runners import GUEST_ENV
from .probes import transfer

PORT = 8080
NGINX = f"""daemon off; master_process off; user root root; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; sendfile on; server {{ listen 127.0.0.1:{PORT}; root .; }}
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
}}"""
REDIS = """redis-server --save '' >/dev/null & until redis-cli ping >/dev/null 2>&1; do sleep 0.02; done
redis-benchmark -t get -n "$0" --csv | awk -F'"' '/GET/ {print $4}'; kill $!; wait"""


@contextmanager
def web_server(site: Site) -> Iterator[None]:
    folder = site.workspace / "www"
    folder.mkdir()
    (folder / "nginx.conf").write_text(NGINX)
    with open(folder / "blob", "wb") as blob:
        blob.truncate(site.scaled(1 << 30))
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], env=GUEST_ENV) as server:
        try:
            while not is_listening():
                if server.poll() is not None:
                    raise Failure("nginx did not start")
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


def is_listening() -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", PORT)) == 0


def download(trial: Trial) -> Sample:
    return trial.ask(["curl", "-sSf", "-o", "/dev/null", "-w", "%{size_download}\n%{speed_download}",
                      f"127.0.0.1:{PORT}/blob"], host_port=PORT)


def redis(trial: Trial) -> Sample:
    return trial.ask(["sh", "-c", REDIS, str(trial.size)])


NETWORK = Group("network", "The network", seconds=6, jobs=(
    Job("download", "Download of 1 GiB from the host", download, Unit.BYTES_A_SECOND, ("curl", "nginx"), web_server),
    transfer("loopback", "TCP on loopback", 256 << 20),
    Job("redis", "`redis-benchmark`, GET", redis, Unit.REQUESTS_A_SECOND, ("redis-server", "redis-benchmark"),
        sizes=(20_000,)),
))
