"""`agentsentry cp`, into and out of a running sandbox."""

import os
import shutil
import signal
import stat
import time

import pytest
from test_secrets import KEY

THEN = 1_000_000_000_123_456_789
BIG = "mkdir /tmp/big; head -c 50M /dev/zero >/tmp/big/0; for i in $(seq 400); do ln /tmp/big/0 /tmp/big/$i; done"


class Sandbox:
    def __init__(self, box, *flags):
        self.box = box
        self.out = box.top / "out"
        self.out.mkdir()
        box.detach(flags=["--name", "box", *flags])

    def sh(self, script):
        done = self.box.cli("exec", "box", "--", "sh", "-ec", script)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def cp(self, source, target, status=0):
        """Host paths start in `out`. Gives what it said."""
        done = self.box.cli("cp", source, target, cwd=self.out)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        return done.stderr


@pytest.fixture
def sandbox(box):
    return Sandbox(box)


def describe(top):
    """Every entry's type, mode, time and content."""
    found = {}
    for path in [top, *top.rglob("*")]:
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found[path.relative_to(top)] = (status.st_mode, status.st_mtime_ns, content)
    return found


def test_a_tree_comes_back_as_it_went(sandbox):
    tree = sandbox.out / "tree"
    (tree / "sub/empty").mkdir(parents=True)
    (tree / "sub/large").write_bytes(os.urandom(1_000_001))
    (tree / os.fsdecode(b"odd \xff\n-name")).write_text("")
    (tree / ("n" * 255)).write_text("long")
    (tree / "script").write_text("#!/bin/sh\necho ran\n")
    (tree / "dangling").symlink_to("/no/such")
    (tree / "up").symlink_to("..")
    (tree / "script").chmod(0o751)
    (tree / "sub").chmod(0o555)
    for path in [tree, *tree.rglob("*")]:
        os.utime(path, ns=(THEN, THEN), follow_symlinks=False)
    for place in "/tmp/tree", "held":
        assert sandbox.cp("tree", f"box:{place}") == ""
        assert sandbox.sh(f"{place}/script") == "ran\n"
        assert sandbox.cp(f"box:{place}", f"back-{len(place)}") == ""
        assert describe(sandbox.out / f"back-{len(place)}") == describe(tree)
    assert not list(sandbox.box.work.iterdir()) and "held/script" in sandbox.box.cli("diff", "--stat", "box").stdout


# Each starts from a source with `file`, `dir/inner` and `link` -> dir, and a target with `old` and `folder/`.
RULES = [
    ("file", "new", "new"), ("file", "old", "old"), ("file", "folder", "folder/file"),
    ("file", "folder/", "folder/file"),
    ("file", ".", "file"), ("file", "new/", None), ("file", "old/", None), ("file", "new/.", None),
    ("file", "no/new", None), ("file/", "new", None), ("missing", "new", None),
    ("dir", "new", "new/inner"), ("dir/", "new/", "new/inner"), ("dir/.", "new", "new/inner"),
    ("dir", "folder", "folder/dir/inner"), ("dir/", "folder/.", "folder/dir/inner"),
    ("dir/.", "folder", "folder/inner"),
    ("dir", "old", None), ("dir", "no/new", None), ("link/", "new", "new/inner"), ("link/inner", "new", "new"),
]
MAKE_SOURCE = "mkdir -p source/dir; echo copied | tee source/file >source/dir/inner; ln -s dir source/link"
MAKE_TARGET = "rm -rf target; mkdir -p target/folder; echo before >target/old"
FIND = "cd target; grep -rl copied . | cut -c3-; find . -name '.agentsentry*'"


@pytest.mark.parametrize("is_outward", [True, False], ids=["out", "in"])
def test_where_things_go_is_as_in_docker(sandbox, is_outward):
    def on_host(script):
        return sandbox.box.host("sh", "-ec", script, cwd=sandbox.out).stdout
    at_source, at_target = (sandbox.sh, on_host) if is_outward else (on_host, sandbox.sh)
    prefixes = ("box:", "") if is_outward else ("", "box:")
    at_source(MAKE_SOURCE)
    for source, target, made in RULES:
        at_target(MAKE_TARGET)
        said = sandbox.cp(f"{prefixes[0]}source/{source}", f"{prefixes[1]}target/{target}", 0 if made else 1)
        assert (at_target(FIND).strip() or None, bool(said)) == (made, not made), (source, target, said)


def test_a_link_is_copied_and_never_written_through(sandbox):
    precious = sandbox.box.top / "precious"
    precious.mkdir()
    (precious / "file").write_text("mine")
    sandbox.sh(f"""mkdir -p a b/folder c; ln -s {precious} a/folder; ln -s {precious}/file a/file
               echo theirs | tee b/folder/file >c/file""")
    sandbox.cp("box:a/.", ".")
    assert os.readlink(sandbox.out / "folder") == str(precious)
    assert "cannot replace ./folder with a folder" in sandbox.cp("box:b/.", ".", 1)
    assert "put a / after it" in sandbox.cp("box:c/file", "folder", 1)
    sandbox.cp("box:c/file", "file")
    assert not (sandbox.out / "file").is_symlink()
    assert [path.read_text() for path in precious.iterdir()] == ["mine"]


def test_nothing_special_reaches_the_host(sandbox):
    os.mkfifo(sandbox.out / "fifo")
    sandbox.out.chmod(0o700)
    sandbox.sh("mkdir /tmp/a; cd /tmp/a; touch setuid; chmod 6755 setuid; mkfifo 'pi\033pe'; chmod 777 .")
    assert sandbox.cp("box:/tmp/a/.", ".") == (
        "agentsentry: left out box:/tmp/a/./pi\\x1bpe, which is no file, folder or link\n")
    assert stat.S_IMODE((sandbox.out / "setuid").stat().st_mode) == 0o755
    assert stat.S_IMODE(sandbox.out.stat().st_mode) == 0o700
    assert "no file, folder or link" in sandbox.cp("box:/dev/zero", "zero", 1)
    assert "no file, folder or link" in sandbox.cp("box:/tmp/a/setuid", "fifo", 1)
    assert sorted(os.listdir(sandbox.out)) == ["fifo", "setuid"] and (sandbox.out / "fifo").is_fifo()


@pytest.mark.parametrize("folder", ["/tmp", "."])
def test_holes_stay_holes(sandbox, folder):
    sandbox.sh(f"cd {folder}; truncate -s 50G sparse; echo middle >>sparse; truncate -s 100G sparse")
    sandbox.cp(f"box:{folder}/sparse", ".")
    with open(sandbox.out / "sparse", "rb") as file:
        assert os.pread(file.fileno(), 7, 50 << 30) == b"middle\n"
        assert os.fstat(file.fileno()).st_size == 100 << 30 and os.fstat(file.fileno()).st_blocks < 2048
    sandbox.cp("sparse", f"box:{folder}/again")
    assert sandbox.sh(f"stat -c %s {folder}/again") == f"{100 << 30}\n"


def test_a_guest_that_races_the_copy_gets_nothing_out_and_holds_nothing_up(sandbox):
    sandbox.sh("""mkdir /tmp/race; cd /tmp/race
        (while :; do echo more; done >growing) >/dev/null 2>&1 &
        (while :; do mkdir x; rmdir x; mkfifo x; rm x; ln -s /dev/zero x; rm x; echo >x; rm x; done) >/dev/null 2>&1 &
        until [ -s growing ]; do :; done""")
    for _ in range(20):
        assert sandbox.box.cli("cp", "box:/tmp/race", "race", cwd=sandbox.out).returncode in (0, 1)
        assert (sandbox.out / "race/growing").read_text().startswith("more\n")
        assert not any(stat.S_ISFIFO(path.lstat().st_mode) for path in (sandbox.out / "race").iterdir())
        shutil.rmtree(sandbox.out / "race")


def test_what_cannot_be_read_is_named_and_the_rest_is_copied(sandbox):
    sandbox.sh("mkdir -p /tmp/a/$(printf 'd/%.0s' $(seq 300)); cd /tmp/a; echo fine >fine; touch shut; chmod 0 shut")
    said = sandbox.cp("box:/tmp/a", ".", 1)
    assert "cannot read box:/tmp/a/shut: permission denied" in said and "too many folders" in said
    assert sorted(os.listdir(sandbox.out / "a")) == ["d", "fine"]
    sandbox.cp("box:/proc/version", ".")
    assert (sandbox.out / "version").read_text() == sandbox.sh("cat /proc/version")


def test_it_sees_and_may_do_only_what_the_guest_does(box):
    work = box.work
    (work / ".env").write_text("API_TOKEN=very-secret-value-1234\n")
    (work / "hidden").write_text("private")
    sandbox = Sandbox(box, "--hide", "hidden", "--tmpfs", "/small:size=1m", "--output-limit", "1k")
    sandbox.cp("box:.", "all")
    assert os.listdir(sandbox.out / "all") == [".env"] and "very-secret" not in (sandbox.out / "all/.env").read_text()
    assert "cannot read box:hidden" in sandbox.cp("box:hidden", ".", 1)
    (sandbox.out / "file").write_bytes(bytes(2 << 20))
    assert "cannot write box:/usr/file" in sandbox.cp("file", "box:/usr", 1)
    sandbox.sh("echo good >/small/file")
    assert "no space left" in sandbox.cp("file", "box:/small", 1)
    assert sandbox.sh("ls -A /small; cat /small/file") == "file\ngood\n"
    sandbox.cp("file", "box:/tmp")
    sandbox.cp("box:/tmp/file", "back")
    assert (sandbox.out / "back").stat().st_size == 2 << 20


def test_it_works_while_paused(sandbox):
    (sandbox.out / "file").write_bytes(os.urandom(1 << 20))
    assert sandbox.box.cli("pause", "box").returncode == 0
    sandbox.cp("file", "box:/tmp")
    sandbox.cp("box:/tmp/file", "back")
    assert (sandbox.out / "back").read_bytes() == (sandbox.out / "file").read_bytes()


@pytest.mark.parametrize("ending", ["interrupt", "stop"])
def test_a_copy_that_is_cut_short_leaves_only_whole_files(sandbox, ending):
    sandbox.sh(BIG)
    copy = sandbox.box.start("cp", "box:/tmp/big/.", ".", cwd=sandbox.out)
    while not os.listdir(sandbox.out):
        assert copy.poll() is None
        time.sleep(0.001)
    if ending == "interrupt":
        copy.send_signal(signal.SIGINT)
    else:
        sandbox.box.cli("stop", "-t", "0", "box")
    assert copy.wait(60) in ((130,) if ending == "interrupt" else (1, 125))
    assert all(path.name.isdigit() and path.stat().st_size == 50 << 20 for path in sandbox.out.iterdir())


@pytest.mark.parametrize("source, target, hint", [
    ("a", "b", "NAME:PATH"), ("one:a", "two:b", "NAME:PATH"), ("./one:a", "b", "NAME:PATH"), ("box:a", "-", "tar"),
    ("box:a", "", "name a path"), ("none:a", "b", "none"),
])
def test_mistakes_are_explained(box, source, target, hint):
    done = box.cli("cp", source, target)
    assert done.returncode == 125 and hint in done.stderr


ENV = "PORT=3000\nAPI_KEY=MadeUp4Tests9\n"


def test_a_copy_over_the_project_loses_no_secret_and_plants_no_hook(box):
    work = box.work
    box.host("git", "init", "-q", cwd=work)
    (work / ".env").write_text(ENV)
    sandbox = Sandbox(box)
    sandbox.sh("sed -i s/3000/4000/ .env; echo work >new; echo x >.git/hooks/pre-commit; echo x >.envrc")
    assert "secrets would be lost" in sandbox.cp("box:.env", work, 1)
    said = sandbox.cp("box:.", work, 1)
    assert "pre-commit, which the host would obey" in said and ".git/config" not in said
    assert "pre-commit" in sandbox.cp("box:.git", work, 1)
    assert (work / ".env").read_text() == ENV and (work / "new").read_text() == "work\n"
    assert not [*work.rglob("pre-commit"), *work.rglob(".envrc"), *work.rglob(".agentsentry*")]
    sandbox.cp("box:.envrc", work)
    sandbox.cp("box:.git/hooks/pre-commit", work / ".git/hooks")
    assert (work / ".envrc").exists() and (work / ".git/hooks/pre-commit").exists()


def test_a_folder_goes_in_masked_and_a_named_file_as_it_is(sandbox):
    (sandbox.out / "app").mkdir()
    (sandbox.out / "app/.env").write_text(ENV)
    (sandbox.out / "app/.env").chmod(0o640)
    (sandbox.out / "app/key.pem").write_text(KEY)
    said = sandbox.cp("app", "box:/tmp")
    assert "masked the secrets in" in said and "left out the credential" in said
    assert sandbox.sh("cd /tmp/app; ls -A; stat -c %a .env; cat .env").startswith(
        ".env\n640\nPORT=3000\nAPI_KEY=agentsentry-masked-")
    assert sandbox.cp("app/.env", "box:/tmp") == "" and sandbox.sh("cat /tmp/.env") == ENV
