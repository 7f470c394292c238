"""A guest that only reads a SQLite database in WAL mode has changed nothing."""

import subprocess

import pytest
from test_review import held

CONNECT = "import os, sqlite3, sys; db = sqlite3.connect('app.db', isolation_level=None)\n"
COUNT = "print(db.execute('select count(*) from t').fetchone()[0], flush=True)\n"
INSERT = "insert into t values(randomblob(3000))"


@pytest.fixture
def host_program(box):
    """A function that runs a statement in a program on the host that keeps the database open."""
    serve = CONNECT + "for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)"
    process = subprocess.Popen(["/usr/bin/python3", "-c", serve], **box._options({"stdin": subprocess.PIPE}))
    box.started.append(process)

    def execute(statement):
        print(statement, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    for statement in "pragma journal_mode=wal", "create table t(a)", INSERT, INSERT:
        execute(statement)
    return execute


def in_guest(box, script):
    done = box.run("/usr/bin/python3", "-c", CONNECT + script)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("ending", ["db.close()", "os._exit(0)", "db.execute('pragma wal_checkpoint'); os._exit(0)"])
@pytest.mark.parametrize("before", [[], ["pragma wal_checkpoint(truncate)"],
                                    ["pragma wal_checkpoint(restart)", INSERT]])
def test_reader_leaves_nothing_held(box, host_program, before, ending):
    for statement in before:
        host_program(statement)
    rows = 2 + before.count(INSERT)
    assert (in_guest(box, COUNT + ending), held(box)) == (f"{rows}\n", {})
    host_program(INSERT)
    assert in_guest(box, COUNT) == f"{rows + 1}\n"


def test_host_may_commit_while_the_guest_runs(box, host_program):
    guest = box.start("run", "--", "/usr/bin/python3", "-c", CONNECT + "db.execute('select * from t').fetchall()\n"
                      "db.close(); print(flush=True); input()", stdin=subprocess.PIPE)
    guest.stdout.readline()
    host_program(INSERT)
    guest.communicate("\n")
    assert held(box) == {}


def test_reader_of_a_closed_database_leaves_no_log(box):
    box.host("/usr/bin/python3", "-c", CONNECT + "db.executescript('pragma journal_mode=wal; create table t(a)')")
    assert (in_guest(box, COUNT + "os._exit(0)"), held(box)) == ("0\n", {})


@pytest.mark.parametrize("script", [
    "db.execute('update t set a = 1 where rowid = 1'); db.close()",
    "db.execute('update t set a = 1 where rowid = 1'); os._exit(0)",
    "db.execute('pragma journal_mode=delete')",
    COUNT + "db.close(); os.chmod('app.db', 0o600)",
    "os.remove('app.db-wal')",
])
def test_any_real_change_stays_held(box, host_program, script):
    in_guest(box, script)
    changes = held(box)
    assert "app.db-wal" in changes
    box.run("/usr/bin/python3", "-c", CONNECT + COUNT, flags=["--on-conflict", "held"])
    assert held(box)
