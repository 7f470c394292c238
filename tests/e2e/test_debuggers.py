"""Real tracers inside the sandbox."""

THREADED = """
#include <pthread.h>
#include <stdlib.h>
int total;
void add(int amount) { total += amount; }
void *work(void *unused) { add(5); for (int i = 0; i < 9; i++) unused = malloc(100); return 0; }
int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); return total; }
"""


def build(box, *flags):
    (box.work / "demo.c").write_text(THREADED)
    assert box.host("gcc", "-g", "-pthread", *flags, "-o", "demo", "demo.c").returncode == 0


def test_gdb_breaks_in_a_thread_sets_and_watches_a_variable(box):
    build(box)
    commands = ["break add", "run", "delete", "set var amount = 6", "watch total", "continue", "delete", "continue"]
    done = box.run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set debug-file-directory",
                   *(word for command in commands for word in ("-ex", command)), "./demo")
    for expected in "hit Breakpoint 1, add (amount=5)", "New value = 6", "exited with code 06":
        assert expected in done.stdout, done.stdout + done.stderr


def test_strace_follows_children_through_exec_and_signals(box, platform):
    done = box.run("strace", "-f", "sh", "-c", "sh -c 'kill -TERM $$'; exit 3", flags=["--platform", platform])
    assert done.returncode == 3
    for expected in "arch_prctl(ARCH_SET_FS", "--- SIGTERM {", "+++ killed by SIGTERM +++", "+++ exited with 3 +++":
        assert expected in done.stderr


def test_strace_attaches_to_a_sleeper_without_ending_its_sleep(box):
    output = box.sh("""
        mkfifo gate
        sh -c 'read line <gate; echo "got $line"' &
        strace -e trace=write -p $! 2>log &
        until grep -q attached log; do sleep 0.01; done
        echo through >gate; wait; cat log
    """)
    assert output.startswith("got through\n") and 'write(1, "got through\\n", 12)' in output


def test_leak_sanitizer_stops_the_world_and_finds_a_leak(box):
    build(box, "-fsanitize=address", "-no-pie")
    done = box.run("./demo")
    assert "detected memory leaks" in done.stderr and " in work " in done.stderr
