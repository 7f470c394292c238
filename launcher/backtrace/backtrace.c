#include "launcher/backtrace/backtrace.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/host.h"
#include "launcher/backtrace/unwind.h"

#define UNWINDER_SECONDS 1
#ifdef __SANITIZE_ADDRESS__
#define UNWINDER_HEAP_BYTES RLIM_INFINITY /* the shadow memory counts as heap */
#else
#define UNWINDER_HEAP_BYTES (256 * MIB)
#endif

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
    return setrlimit(resource, &limit);
}

/* It can allocate, write to its one pipe, and exit. */
static bool confine_unwinder(void)
{
    static const int allowed[] = { SCMP_SYS(write), SCMP_SYS(exit_group), SCMP_SYS(brk), SCMP_SYS(munmap) };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? lower_limit(RLIMIT_DATA, UNWINDER_HEAP_BYTES) : -1;

    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    if (result == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, SCMP_A4_32(SCMP_CMP_MASKED_EQ, -1, -1));
    return result == 0 && lower_limit(RLIMIT_CORE, 0) == 0 && seccomp_load(filter) == 0;
}

static _Noreturn void run_unwinder(const struct stack_snapshot *snapshot, const struct channel_fds *files, int output)
{
    struct unwinder unwinder;
    sigset_t none;

    confine_child("agentsentry-unwind");
    for (int signo = 1; signo < NSIG; signo++)
        signal(signo, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(UNWINDER_SECONDS);
    if (unwinder_prepare(&unwinder, snapshot, files->fds)) {
        host_close_others(&output, 1);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            close(fd);
        if (confine_unwinder())
            unwinder_run(&unwinder, output);
    }
    _exit(0);
}

static json_t *describe_frame(const struct stack_snapshot *snapshot, struct unwound_frame *frame)
{
    bool has_module = frame->module < snapshot->module_count;

    frame->function[sizeof(frame->function) - 1] = '\0';
    return json_pack("{so so so so}", "address", json_sprintf("%#lx", frame->address), "module",
                     json_from_text(has_module ? snapshot->modules[frame->module].path : NULL), "offset",
                     has_module ? json_sprintf("%#lx", frame->offset) : json_null(), "function",
                     json_from_text(frame->function[0] ? frame->function : NULL));
}

json_t *guest_backtrace(const struct stack_snapshot *snapshot, const struct channel_fds *files)
{
    json_t *frames = json_array();
    struct unwound_frame frame;
    int ends[2];

    if (files->count != snapshot->module_count || pipe2(ends, O_CLOEXEC) < 0)
        return frames;
    pid_t child = fork();
    if (child == 0)
        run_unwinder(snapshot, files, ends[1]);
    close(ends[1]);
    for (int depth = 0; depth < UNWIND_MOST_FRAMES && read(ends[0], &frame, sizeof(frame)) == sizeof(frame); depth++)
        json_array_append_new(frames, describe_frame(snapshot, &frame));
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return frames;
}
