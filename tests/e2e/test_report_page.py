"""`report --html` writes one page that shows a run, stays small on the screen, and keeps a guest's text as text."""

import json
import re

import pytest
from browser import Browser

HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!--<script>", "\"'`${alert(3)}&amp;",
           "@SCRIPT@", "__proto__", "\u202egpj.exe", "line\nbreak\033[2J", "wide" * 50]
HOSTILE_GUEST = """
import ctypes, os, socket, subprocess, sys
for name in sys.argv[1:]:
    path = "/tmp/" + name
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").close()
    ctypes.CDLL(None).prctl(15, name.encode())
    subprocess.run(["cat", "/none/.ssh/" + name], stderr=subprocess.DEVNULL)
open(b"/tmp/not \\xff text", "w").close()
socket.create_server(("127.0.0.1", 8000))
"""


def page_of(box, *command):
    assert box.run(*command, flags=["--rm", "--quiet", "--audit", "../audit"], timeout=600).returncode == 0
    done = box.cli("report", "../audit", "--html", "../page.html")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return box.top / "page.html"


def test_the_page_holds_the_whole_log_and_nothing_can_end_its_element(box):
    page = page_of(box, "python3", "-c", HOSTILE_GUEST, *HOSTILE).read_text()
    embedded = re.search(r'<script id="log"[^>]*>([^<]*)</script>', page)[1]
    assert [*map(json.loads, embedded.splitlines())] == [*map(json.loads, (box.top / "audit").read_text().splitlines())]
    assert not re.search(r"<link|\ssrc=\"|url\(|https?:", page.replace(embedded, ""))


@pytest.mark.parametrize("arguments, cause", [
    (["../audit", "--html"], "--html needs a value"),
    (["../audit", "--html=../audit"], "would replace the log"),
    (["../audit", "--html", "missing/page.html"], "cannot write missing/page.html"),
    (["/etc/passwd", "--html", "../page.html"], "is this the file that --audit wrote?"),
])
def test_a_bad_request_is_explained_and_loses_nothing(box, arguments, cause):
    page_of(box, "true")
    before = [(box.top / name).read_bytes() for name in ("audit", "page.html")]
    done = box.cli("report", *arguments)
    assert done.returncode == 125 and cause in done.stderr
    assert [(box.top / name).read_bytes() for name in ("audit", "page.html")] == before


class Reader(Browser):
    """Uses the page as a person would."""

    def tabs(self):
        labels = self.evaluate("[...document.querySelectorAll('nav button')].map(tab => tab.innerText)")
        return {label.split()[0]: int(re.sub(r"\D", "", label)) for label in labels}

    def click(self, label):
        self.evaluate(f"[...document.querySelectorAll('button')].find(b => b.innerText.startsWith('{label}')).click()")

    def rows(self, tab):
        self.click(tab)
        return self.evaluate("[...document.querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.innerText))")

    def search(self, words):
        self.evaluate("document.querySelector('input').select()")
        self.call("Input.insertText", text=words)


@pytest.fixture
def reader():
    """No page may raise an error, break its content policy, or fetch anything."""
    reader = Reader()
    yield reader
    reader.close()
    assert reader.seen("Runtime.exceptionThrown") == reader.seen("Log.entryAdded") == []
    assert len(reader.seen("Network.requestWillBeSent")) == 1


@pytest.mark.long
def test_hostile_names_are_shown_as_text(box, reader):
    reader.open(page_of(box, "python3", "-c", HOSTILE_GUEST, *HOSTILE))
    spelt = [re.sub("[\n\033\u202e]", lambda mark: f"\\u{{{ord(mark[0]):x}}}", name) for name in HOSTILE]
    findings, processes = reader.rows("Findings"), reader.rows("Processes")
    assert len(findings) == len(processes) - 1 == len(HOSTILE)
    for name, finding, process in zip(spelt, findings, processes[1:]):
        assert finding[:3] == ["high", "credentials", "T1552.001"] and f"/none/.ssh/{name}" in finding[3]
        assert "libc.so.6+0x" in finding[3] and process[3].startswith("└ /usr/bin/cat ") and name in process[3]
    assert {f"/tmp/{name}" for name in [*spelt, "not \\xff text"]} <= {row[3] for row in reader.rows("Files")}
    assert [(row[0], row[3]) for row in reader.rows("Connections")] == [("listen", "127.0.0.1:8000")]
    reader.search("ONERROR write")
    assert [row[3] for row in reader.rows("Timeline")] == ["/tmp/<img src=x onerror=alert(2)>"]
    assert reader.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert reader.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.long
def test_a_hundred_thousand_events_can_be_paged_and_searched(box, reader):
    script = "import os\nfor n in range(50000): os.mkdir(f'/tmp/item-{n}-'); os.rmdir(f'/tmp/item-{n}-')"
    reader.open(page_of(box, "python3", "-c", script))
    assert reader.tabs()["Timeline"] == (box.top / "audit").read_text().count("\n") > 100000
    assert len(reader.rows("Timeline")) == 200
    reader.click("Show more")
    assert reader.evaluate("document.querySelectorAll('tbody tr').length") == 400
    assert reader.evaluate("document.querySelectorAll('*').length") < 3000
    reader.search("/item-49999-")
    assert [row[1] for row in reader.rows("Timeline")] == ["write", "unlink"]
    assert reader.rows("Files") == [["write, unlink", "2", "python3", "/tmp/item-49999-"]]


@pytest.mark.long
def test_a_very_deep_tree_in_a_log_that_was_cut_short(box, reader):
    forks = [{"time": "2030-01-01T00:00:00Z", "event": "fork", "pid": pid, "process": "deep", "child": pid + 1}
             for pid in range(100000)]
    (box.top / "audit").write_text("".join(json.dumps(fork) + "\n" for fork in forks) + '{"time": "20')
    assert box.cli("report", "../audit", "--html=../page.html").returncode == 0
    reader.open(box.top / "page.html")
    assert reader.tabs()["Processes"] == 100000
    assert "The log has no end" in reader.evaluate("document.body.innerText")
