"""What the tests of kills, damage and migration share: a workspace with every kind of change, and stored fixtures."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"

HOST = """mkdir -p tree/deep was-folder sealed narrowed moved-folder
    for name in edited gone left right moved moved-edited onto over was-file tool tree/deep/leaf was-folder/inner \\
        sealed/old moved-folder/inner; do echo "old $name" >$name; done
    seq 9 >merged; ln -s edited link; chmod 555 sealed; printf 'PORT=1\\nAPI_TOKEN=Zq8vK2mXp4Lw9RtY\\n' >.env
    find . -mindepth 1 -exec touch -h -d @1000 {} +"""
GUEST = """echo new >>edited; rm -r gone tree; mv left swap; mv right left; mv swap right; mv over onto
    mkdir -p new/deep empty; mv moved new/deep/; mv moved-edited new/; echo new >>new/moved-edited
    mv moved-folder folder
    rm was-file; mkdir was-file; echo new >was-file/inner; rm -r was-folder; echo new >was-folder
    chmod 755 tool; chmod 700 narrowed; ln -sfn tool link; echo new >added; ln added twin; mkfifo pipe
    chmod u+w sealed; echo new >sealed/new; chmod u-w sealed; mkdir shut; echo new >shut/new; chmod 500 shut
    sed -i s/1/one/ merged; sed -i s/PORT=1/PORT=2/ .env"""


def on_host(box, script, **options):
    done = box.host("bash", "-euc", script, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def succeed(box, *arguments, **options):
    done = box.cli(*arguments, **options)
    assert done.returncode == 0, f"{arguments}: {done.stderr}"
    return done.stdout


def clear(*folders):
    if os.geteuid() != 0:
        subprocess.run(["chmod", "-R", "u+rwX", *folders], check=True)
    for folder in folders:
        shutil.rmtree(folder)
        folder.mkdir()


def describe(top, with_times=False):
    """Each path's mode, content and number of names."""
    tree, names = {}, {}
    for path in sorted(top.rglob("*")):
        status = path.lstat()
        is_file = stat.S_ISREG(status.st_mode)
        content = path.read_bytes() if is_file else os.readlink(path) if path.is_symlink() else None
        tree[str(path.relative_to(top))] = (stat.filemode(status.st_mode), content,
                                            status.st_mtime_ns if with_times and is_file else None,
                                            names.setdefault(status.st_ino, path.name) if is_file else None)
    return tree


def sandboxes(box):
    return box.state / "agentsentry/sandboxes"


class Scene:
    """What a stored fixture was made from: a script for the host, and then what ran in sandboxes."""

    def __init__(self, host, run, format=1, name=None, linked=False):
        self.host, self.run, self.format, self.name, self.linked = host, run, format, name, linked

    def prepare(self, box):
        box.env |= {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in
                    (("NAME", "Test"), ("EMAIL", "test@example.com"), ("DATE", "2020-01-01T00:00:00Z"))}
        on_host(box, self.host)


def kill_while_writing(box):
    run = box.start("run", "--", "bash", "-c", "echo new >closed; exec 3>>log; echo new >&3; echo ready; sleep 600")
    assert run.stdout.readline() == "ready\n"
    run.kill()
    run.wait()


def run_side_by_side(box):
    first = box.start("run", "--", "bash", "-c", "echo first >first; echo ready; read", stdin=subprocess.PIPE)
    assert first.stdout.readline() == "ready\n"
    box.sh("echo second >second")
    first.communicate("\n")


def make_history(box):
    for script in GUEST, "echo again >>edited; echo mine >~/file", "echo undone >undone":
        box.sh(script, flags=["--name", "job"])
    succeed(box, "undo", "job")
    succeed(box, "discard", "job", "--", "onto", "over")
    succeed(box, "apply", "job", "--", "gone")


# A key has at most 16 KiB, which is 81 of these levels.
DESCEND = """import os
for level in range(90):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
    open("file", "w").write(str(level))"""
COMMIT = "echo new >>file; git -c user.name=Test -c user.email=test@example.com commit -qam second"
SCENES = {
    "unnamed": Scene(HOST, lambda box: box.sh(GUEST)),
    "named": Scene(":", lambda box: box.sh("mkdir ~/.cache; echo mine >~/.cache/file; echo new >added",
                                           flags=["--name", "job"]), name="job"),
    "linked": Scene("git init -q -b main ../main; cd ../main; echo old >file; git add .; git commit -qm first;"
                    "git worktree add -q ../work", lambda box: box.sh(COMMIT), linked=True),
    "killed": Scene("echo old >log", kill_while_writing),
    "two": Scene(":", run_side_by_side),
    "deep": Scene(":", lambda box: box.sh(f"echo new >shallow; python3 -c '{DESCEND}'")),
    "history": Scene(HOST, make_history, format=2, name="job"),
}
