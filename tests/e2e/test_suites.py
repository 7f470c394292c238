"""Other people's test suites pass in a sandbox, for an ordinary user."""

import re

import pytest

pytestmark = pytest.mark.long

CPYTHON_MODULES = """
    test_asyncio.test_events test_asyncio.test_sendfile test_asyncio.test_sock_lowlevel test_asyncio.test_streams
    test_asyncio.test_subprocess test_eintr test_epoll test_faulthandler test_fcntl test_file_eintr test_fileio
    test_fork1 test_glob test_mmap test_multiprocessing_fork test_openpty test_os test_pathlib test_poll test_popen
    test_posix test_posixpath test_pty test_resource test_select test_selectors test_shutil test_signal test_socket
    test_stat test_subprocess test_tempfile test_thread test_threading test_threadsignals test_time test_wait3
    test_wait4
""".split()

GO_PACKAGES = "internal/poll net os os/exec os/signal path/filepath syscall".split()

STRESSORS = """
    access aio aiol alarm chdir chmod chown clock clone close copy-file daemon dentry dir dirdeep dnotify dup epoll
    eventfd exit-group fallocate fcntl fifo filename flock fork full futex getdent getrandom hdd inotify itimer
    kill link locka lockf lockofd memfd mincore mmap mq mremap msg msync nanosleep null open pidfd pipe poll prctl
    procfs pthread ptrace pty rename rlimit seal seek sem sem-sysv sendfile session shm shm-sysv sigabrt sigchld
    sigfd sigfpe sigio signal sigpending sigpipe sigq sigrt sigsegv sigsuspend sock sockfd splice symlink tee timer
    timerfd touch udp utime vfork wait xattr zero zombie
""".split()
# So that a second is enough to finish an operation.
SMALL_SIZES = """
    --chdir-dirs=64 --copy-file-bytes=128M --dentries=256 --dir-dirs=64 --dirdeep-inodes=1000 --fallocate-bytes=4M
    --hdd-bytes=4M --itimer-freq=1000 --memfd-bytes=4M --mmap-bytes=4M --mremap-bytes=4M --msync-bytes=4M --open-max=256
    --pthread-max=32 --pty-max=16 --seek-size=4M --shm-bytes=4M --shm-sysv-bytes=4M --timer-freq=1000
    --timerfd-freq=1000
""".split()


def passes(box, *command):
    done = box.run(*command, flags=["--rm"], timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("module", CPYTHON_MODULES)
def test_cpython(box, module):
    assert "1 test OK" in passes(box, "/usr/bin/python3", "-m", "test", module, "--verbose3", "--ignore", "*UDPLITE*")


def test_go(box):
    output = passes(box, "go", "test", "-short", "-vet=off", *GO_PACKAGES)
    assert re.findall(r"^ok\s+(\S+)", output, re.MULTILINE) == GO_PACKAGES


@pytest.mark.parametrize("stressor", STRESSORS)
def test_stress_ng(box, stressor):
    for seconds in 1, 5, 25:  # on a busy machine, one operation may take longer
        output = passes(box, "stress-ng", f"--{stressor}=1", f"--timeout={seconds}", "--verify", "--metrics-brief",
                        "--no-madvise", "--no-oom-adjust", "--oomable", *SMALL_SIZES)
        assert "stress-ng: fail:" not in output
        if re.search(rf"\] {stressor} +[1-9]", output):
            return
    pytest.fail(f"no operation was finished:\n{output}")
