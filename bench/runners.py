"""The ways to run a command that are compared. Each shows the host's tools, the workspace, and a /tmp in memory."""

import itertools
import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Sequence

GUEST_ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp"}


class Runner(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.env = GUEST_ENV

    @abstractmethod
    def wrap(self, command: Sequence[str], workspace: Path, host_port: int | None = None) -> list[str]:
        """The command line, to be run in the workspace. `host_port` is one on the host's loopback that it needs."""


class Native(Runner):
    def __init__(self, tmp: Path) -> None:
        super().__init__("native")
        self.env = GUEST_ENV | {"HOME": str(tmp), "TMPDIR": str(tmp)}

    def wrap(self, command: Sequence[str], workspace: Path, host_port: int | None = None) -> list[str]:
        return list(command)


class Bubblewrap(Runner):
    def __init__(self) -> None:
        super().__init__("bubblewrap")

    def wrap(self, command: Sequence[str], workspace: Path, host_port: int | None = None) -> list[str]:
        return ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
                "--bind", str(workspace), str(workspace), "--unshare-all", "--die-with-parent",
                *(["--share-net"] if host_port else []), *command]


class Gvisor(Runner):
    """Its fastest set-up without KVM: systrap, direct file access, an exclusive root, and all writes in memory.

    It has its own network stack for loopback, and the host's, its fastest way out, for a port on the host.
    """

    def __init__(self, runsc: Path, bundles: Path) -> None:
        super().__init__("gvisor")
        self.runsc, self.bundles, self.numbers = runsc, bundles, itertools.count()

    def wrap(self, command: Sequence[str], workspace: Path, host_port: int | None = None) -> list[str]:
        bundle = self.bundles / f"bench-{next(self.numbers)}"
        bundle.mkdir(parents=True)
        namespaces = ["pid", "ipc", "uts", "mount", *([] if host_port else ["network"])]
        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.0",
            "root": {"path": "/"},
            "process": {"args": list(command), "cwd": str(workspace), "user": {"uid": 0, "gid": 0},
                        "env": [f"{name}={value}" for name, value in GUEST_ENV.items()]},
            "mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/tmp", "type": "tmpfs"}],
            "linux": {"namespaces": [{"type": kind} for kind in namespaces]}}))
        return [str(self.runsc), f"--root={self.bundles}/state", "--platform=systrap", "--overlay2=root:memory",
                f"--network={'host' if host_port else 'none'}", "--ignore-cgroups",
                "run", "-bundle", str(bundle), bundle.name]


class Agentsentry(Runner):
    """The defaults but for `flags`: writes to the workspace are held on disk, and dropping them is timed too."""

    def __init__(self, name: str, program: Path, state: Path, flags: Sequence[str]) -> None:
        super().__init__(name)
        self.program, self.flags = program, flags
        self.env = GUEST_ENV | {"XDG_STATE_HOME": str(state)}

    def wrap(self, command: Sequence[str], workspace: Path, host_port: int | None = None) -> list[str]:
        grant = ["--allow-net", f"localhost:{host_port}"] if host_port else []
        return [str(self.program), "run", "--rm", "--quiet", *self.flags, *grant, "--", *command]
