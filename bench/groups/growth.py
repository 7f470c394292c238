"""What one thing costs among few and among many. A ratio of 1 means that the total grows as the input does."""

from ..jobs import Group, Job, Unit
from . import sandboxes
from .probes import probe

GROWTH = Group("growth", "Growth: the cost among few, and how many times that among many", seconds=3, jobs=(
    probe("call-among-threads", "`open` and `close`, among blocked threads", 10, 1000),
    probe("wait-among-threads", "A pipe round trip, among blocked threads", 10, 1000),
    probe("wake-among-threads", "Waking one of the threads that read a pipe", 10, 1000),
    probe("call-among-descriptors", "`open` and `close`, among descriptors", 10, 10_000),
    probe("epoll-set", "`epoll_wait`, among idle descriptors", 10, 10_000),
    probe("threads", "Each thread", 100, 1000),
    probe("processes", "Each process", 100, 1000),
    probe("descriptors", "Each descriptor", 1000, 10_000),
    probe("timers", "Each timer", 1000, 10_000),
    probe("mappings", "Each mapping of a file", 1000, 10_000),
    probe("files", "Each file in a folder of the workspace", 1000, 10_000),
    probe("tmp-files", "Each file in a folder of `/tmp`", 1000, 10_000),
    Job("sandboxes", "Each sandbox's start-up", sandboxes.seconds_each, sizes=(10, 100)),
    Job("sandbox-memory", "Each sandbox's memory", sandboxes.memory_each, Unit.BYTES, sizes=(10, 100)),
), only=("native", "agentsentry", "ptrace", "no-fast-path"))
