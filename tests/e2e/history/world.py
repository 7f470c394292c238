"""Where sequences run: a private tmpfs, the program, and a shell script of all that has been done there."""

import contextlib
import ctypes
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from .trees import IGNORE_RULES, read_tree

SOURCES = Path(__file__).resolve().parent
NOBODY = 65534
CLONE_NEWNS, CLONE_NEWUSER, MS_REMOUNT, PR_SET_DUMPABLE = 0x20000, 0x10000000, 32, 4
CLOCK_REALTIME_COARSE = 5
ROOMY = b"size=64g"
GUEST_TOOL = "/tools/tree_tool"
PATIENCE_SECONDS = 120

SCRIPT_START = f"""\
# For bash under `unshare -Urm`, with agentsentry on the PATH.
top=$(mktemp -d); mount -t tmpfs -o size=64g tmpfs $top; mkdir $top/{{work,home,tools}}; cd $top/work; tools=$top/tools
cc -D_GNU_SOURCE -o $tools/tree_tool {SOURCES}/tree_tool.c
cc -D_GNU_SOURCE -shared -fPIC -o $tools/kill_at.so {SOURCES}/kill_at.c
export HOME=$top/home XDG_STATE_HOME=$top/state; git init -q -b main; printf {IGNORE_RULES!r} >.gitignore
room() {{ mount -o remount,nr_blocks=$(($(stat -fc '%b - %f' $top) + $1)) $top; }}
host() {{ $tools/tree_tool <<<"$1"; }}
begin() {{ local n=$1; shift; mkfifo $top/{{in,out}}$n; env "$@" 3>&- 4>&- 5>&- <$top/in$n >$top/out$n &
    pids[n]=$!; eval "exec $n>$top/in$n $((n + 3))<$top/out$n"; rm $top/{{in,out}}$n; }}
tell() {{ echo "$2" >&$1; sed -u '/^[.]$/q' <&$(($1 + 3)); }}
end() {{ eval "exec $1>&-"; wait ${{pids[$1]}}; }}"""

Done = namedtuple("Done", "status out said")
libc = ctypes.CDLL(None, use_errno=True)


def build_tools(folder, program):
    """Fills a folder that any user may read."""
    shutil.copy(program, folder / "agentsentry")
    for name, flags in ("tree_tool", ["-O1"]), ("kill_at.so", ["-shared", "-fPIC"]):
        source = (SOURCES / name).with_suffix(".c")
        subprocess.run(["cc", "-D_GNU_SOURCE", *flags, "-o", folder / name, source], check=True)
        (folder / name).chmod(0o755)
    folder.chmod(0o755)


def _mount_own_disk(top):
    """False if this user may have no namespaces."""
    uid, gid = os.getuid(), os.getgid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0:
        return False
    for name, text in ("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1"):
        Path("/proc/self", name).write_text(text)
    return libc.mount(b"tmpfs", bytes(top), b"tmpfs", 0, ROOMY + b",mode=755") == 0


def _descendants(pid):
    found = [pid]
    for parent in found:
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            try:
                found += map(int, children.read_text().split())
            except OSError:
                pass
    return found


class Tool:
    """A running tree_tool."""

    def __init__(self, process):
        self.process, self.printed = process, ""

    def ask(self, line):
        """Gives the tree that it showed and its complaint, or None if it has ended."""
        answer = b""
        try:
            os.write(self.process.stdin.fileno(), line.encode() + b"\n")
        except BrokenPipeError:
            return None
        while not (b"\n" + answer).endswith(b"\n.\n"):
            if not (more := os.read(self.process.stdout.fileno(), 65536)):
                return None
            answer += more
        lines = answer.decode().splitlines()[:-1]
        complaint = lines.pop() if lines and lines[-1][0] == "!" else ""
        self.printed = "\n".join(line[1:] for line in lines if line[0] == "#")
        return read_tree(line for line in lines if line[0] != "#"), complaint

    def sh(self, script):
        """Gives its output. It must succeed, and have no ';' or '_'."""
        complaint = self.ask(f"sh ({script})</dev/null 2>&1".replace(" ", "_").replace("_", " ", 1))[1]
        assert not complaint, f"{script}\n{self.printed}"
        return self.printed


class Guest(Tool):
    def __init__(self, world, arguments, kill_at):
        self.world, self.watched = world, []
        self.number = min({3, 4, 5} - {guest.number for guest in world.guests})
        super().__init__(world.start(arguments, kill_at, f"begin {self.number} ", stdin=subprocess.PIPE))
        world.guests.append(self)

    def ask(self, line):
        self.world.script.append(f"tell {self.number} {shlex.quote(line)}")
        return super().ask(line)

    def end(self, kills=False, may_die=False):
        """Returns once the whole sandbox has gone, even if its first process goes first."""
        for pid in _descendants(self.process.pid) if kills or may_die else ():
            try:
                self.watched.append(os.pidfd_open(pid))
            except ProcessLookupError:
                pass
        if kills:
            self.world.script.append(f"kill -9 ${{pids[{self.number}]}}; sleep 0.2")
            self.process.kill()
        self.world.script.append(f"end {self.number}")
        self.world.guests.remove(self)
        done = self.world.finish(self.process)
        for fd in self.watched:
            select.select([fd], [], [])
            os.close(fd)
        return done


class World:
    """It makes this process an ordinary user's. `tools` is as build_tools() left it, and `top` is an empty folder."""

    def __init__(self, tools, top):
        if os.geteuid() == 0:
            os.chown(top, NOBODY, NOBODY)
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
            libc.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
        os.umask(0o022)
        self.tools, self.top, self.work = tools, top, top / "now/work"
        self.can_fill_disk = _mount_own_disk(top)
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": f"{top}/now/home",
                    "XDG_STATE_HOME": f"{top}/now/state"}
        self.host = Tool(subprocess.Popen([tools / "tree_tool"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                          cwd=top, env=self.env))
        self.script, self.guests, self.lasting, self.last_change = [], [], None, 0
        signal.signal(signal.SIGALRM, self._give_up)

    @staticmethod
    def _give_up(*_):
        raise AssertionError("it hangs")

    def __enter__(self):
        signal.alarm(PATIENCE_SECONDS)
        for folder in "home", "work/.git/objects", "work/.git/refs/heads":
            os.makedirs(self.top / "now" / folder)
        (self.work / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (self.work / ".gitignore").write_text(IGNORE_RULES)
        self.host.ask(f"cd {self.work}")
        self.script = [SCRIPT_START]
        return self

    def __exit__(self, *_):
        signal.alarm(PATIENCE_SECONDS)
        script, self.script = self.script, []
        self.leave_room(None)
        for guest in list(self.guests):
            guest.end(kills=True)
        if self.lasting:
            self.cli("stop", "-t", "0", self.lasting)
        self.script, self.lasting = script, None
        self.host.ask(f"cd {self.top}; rm now")
        signal.alarm(0)

    def leave_room(self, pages):
        """Shrinks the disk until only so much is free or, for None, gives it its size back."""
        if not self.can_fill_disk:
            return
        disk = os.statvfs(self.top)
        size = ROOMY if pages is None else b"nr_blocks=%d" % (disk.f_blocks - disk.f_bfree + pages)
        self.script.append(f"room {'10**7' if pages is None else pages}")
        assert libc.mount(None, bytes(self.top), None, MS_REMOUNT, size) == 0, os.strerror(ctypes.get_errno())

    def start(self, arguments, kill_at=0, prefix="", stdin=subprocess.DEVNULL):
        extra = {"LD_PRELOAD": f"{self.tools}/kill_at.so", "KILL_AT": str(kill_at)} if kill_at else {}
        words = [*(f"{name}={value}" for name, value in extra.items()), "agentsentry", *arguments]
        line = shlex.join(words).replace(str(self.tools), "$tools")
        line = line.replace(self.lasting, "$name") if self.lasting else line
        self.script.append(f"name=$({line})" if "-d" in arguments else prefix + line)
        return subprocess.Popen([self.tools / "agentsentry", *arguments], stdin=stdin, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, cwd=self.work, env=self.env | extra)

    def finish(self, process):
        out, said = (text.decode(errors="replace") for text in process.communicate())
        self.script += [f"    # status {process.returncode}"] * bool(process.returncode)
        self.script += ["    # " + line for line in said.splitlines()]
        return Done(process.returncode, out, said)

    def cli(self, *arguments, kill_at=0):
        with self.changing_host() if arguments[0] == "apply" else contextlib.nullcontext():
            return self.finish(self.start(arguments, kill_at))

    def run_flags(self):
        return "-v", f"{self.tools}:/tools:ro"

    def begin_guest(self, label, on_conflict, in_lasting, kill_at=0):
        """`label` is the last word of the command, by which `log` names the step."""
        flags = ("--on-conflict", on_conflict) if on_conflict else ()
        start = ("exec", *flags, self.lasting) if in_lasting else ("run", *flags, *self.run_flags())
        return Guest(self, (*start, "--", GUEST_TOOL, label), kill_at)

    @contextlib.contextmanager
    def changing_host(self):
        """Files have the time of the kernel's last tick, and no program can tell apart two edits within one."""
        while time.clock_gettime_ns(CLOCK_REALTIME_COARSE) <= self.last_change < time.time_ns():
            time.sleep(0.001)
        yield
        self.last_change = time.time_ns()

    def sh(self, script):
        self.script.append(f"({script})")
        with self.changing_host():
            return self.host.sh(script)

    def on_host(self, operations=()):
        """Gives the host's tree after them."""
        self.script += [f"host {shlex.quote('; '.join(operations))}"] * bool(operations)
        with self.changing_host() if operations else contextlib.nullcontext():
            tree, complaint = self.host.ask("; ".join([*operations, "show ."]))
        assert not complaint, complaint
        return tree
