/* Starts the template: a traced, filtered host process that has only ever run the stub. Every guest descends from it,
 * since a later child of the sentry would inherit the sentry's own filter. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "platform/notify/flags.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

#define TRACE_OPTIONS                                                                                               \
    (PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE | \
     PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)

/* The template shares the sentry's memory and descriptors until it execs, so its listener appears in the sentry. */
struct birth {
    const struct filters *filters;
    enum platform_kind wanted;
    atomic_int seized;
    int listener;
    int error;
    char stack[32 * KIB] __attribute__((aligned(16)));
};

__attribute__((no_sanitize("address"))) static int template_main(void *argument)
{
    static char *const argv[] = { "agentsentry-guest", NULL };
    static const uint64_t default_action[4], no_signals;
    struct birth *birth = argument;

    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof no_signals);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    while (!atomic_load(&birth->seized))
        syscall(SYS_futex, &birth->seized, FUTEX_WAIT, 0, NULL);

    if (birth->wanted != PLATFORM_PTRACE)
        birth->listener =
            (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, LISTENER_FILTER_FLAGS, &birth->filters->guest_notify);
    if (birth->listener >= 0 || (birth->wanted != PLATFORM_NOTIFY &&
                                 syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                                         &birth->filters->guest_ptrace) == 0))
        syscall(SYS_execveat, SLOT_STUB, "", argv, NULL, AT_EMPTY_PATH);
    birth->error = errno;
    return 1;
}

static int make_stub_file(struct error *error)
{
    AUTO_CLOSE int stub = host_memfd("agentsentry-guest");
    int result = stub < 0 ? stub : host_write_all(stub, stub_image, stub_image_size);

    if (result == -EACCES)
        return error_set(error, "this host forbids running programs from memory: set vm.memfd_noexec to 0 or 1");
    if (result == 0)
        result = (int)host_result(fcntl(stub, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL));
    return result < 0 ? error_set_errno(error, result, "cannot make the guest's stub") : take_fd(&stub);
}

/* Puts what a guest inherits into the sentry's own first slots, which it has no other use for. */
static int fill_slots(struct platform *platform, struct error *error)
{
    AUTO_CLOSE int stub = make_stub_file(error);
    int ends[2];

    if (stub < 0)
        return -1;
    int result = channel_pair(ends);
    if (result < 0)
        return error_set_errno(error, result, "cannot make a socket pair");
    platform->socket.sentry_end = ends[0];
    platform->socket.guest_end = ends[1];
    if (dup2(ends[1], SLOT_SOCKET) < 0 || dup2(stub, SLOT_STUB) < 0 || fcntl(SLOT_INJECTED, F_SETFD, FD_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot arrange the guest's descriptors");
    return 0;
}

static int explain_stillbirth(const struct birth *birth, struct error *error)
{
    char text[64];

    if (birth->wanted == PLATFORM_NOTIFY && birth->listener < 0)
        return error_set(error, "this host gives no seccomp listener (%s): use --platform ptrace",
                         errno_text(birth->error, text));
    return error_set(error, "cannot start a guest under seccomp (%s): `agentsentry doctor` shows what this host lacks",
                     errno_text(birth->error, text));
}

/* Lets the template's own calls through up to its exec. */
static int await_exec(struct platform_thread *template, const struct birth *birth, struct error *error)
{
    for (;;) {
        reaper_expect(template);
        while (template->state == THREAD_RUNNING)
            reaper_wait(template->platform);
        if (template->state != THREAD_STOPPED)
            break;
        if (template->stop == STOP_EXEC)
            return 0;
        thread_continue(template, PTRACE_CONT);
    }
    return explain_stillbirth(birth, error);
}

static int start_template(struct platform *platform, struct birth *birth, struct error *error)
{
    struct host_process *process = host_process_new(platform, NULL);
    char text[64];

    if (!process || thread_expect(platform) < 0) {
        host_process_free(process);
        return error_set(error, "out of memory");
    }
    pid_t pid = clone(template_main, birth->stack + sizeof birth->stack, CLONE_VM | CLONE_FILES | SIGCHLD, birth);
    if (pid < 0) {
        host_process_free(process);
        return error_set_errno(error, errno, "cannot start a guest process (see `ulimit -u`)");
    }
    struct platform_thread *template = platform->template = thread_born(platform, pid);
    thread_join_process(template, process);
    int result = (int)host_ptrace(PTRACE_SEIZE, template, 0, TRACE_OPTIONS);
    if (result < 0)
        return error_set(error,
                         "this host forbids tracing a child (%s): set kernel.yama.ptrace_scope to 0 or 1, allow ptrace "
                         "in the container's seccomp profile, and run outside `strace -f`",
                         errno_text(result, text));
    atomic_store(&birth->seized, true);
    syscall(SYS_futex, &birth->seized, FUTEX_WAKE, 1);

    if (await_exec(template, birth, error) < 0)
        return -1;
    if (adopt_image(template, process->space) < 0)
        return error_set(
            error, "cannot read a guest's memory by process_vm_readv or /proc: in Docker, add --cap-add SYS_PTRACE");
    measure_xsave(template);
    return platform->xsave_size ? 0 : error_set(error, "this processor has no XSAVE, which guest signals need");
}

struct platform *platform_new(struct loop *loop, const struct platform_config *config, struct error *error)
{
    /* Static, since after a failure the template may still be using it. */
    static struct birth birth;
    struct platform *platform = NEW(struct platform);

    if (!platform) {
        error_set(error, "out of memory");
        return NULL;
    }
    birth.filters = config->filters;
    birth.wanted = config->kind;
    birth.listener = -1;
    platform->loop = loop;
    platform->config = *config;
    platform->has_memory_calls = memory_calls_work();
    int result = reaper_start(platform);
    if (result < 0)
        error_set_errno(error, result, "cannot watch child processes");
    if (result < 0 || fill_slots(platform, error) < 0 || start_template(platform, &birth, error) < 0) {
        platform_free(platform);
        return NULL;
    }

    platform->kind = birth.listener >= 0 ? PLATFORM_NOTIFY : PLATFORM_PTRACE;
    if (platform->kind == PLATFORM_NOTIFY)
        listener_start(platform, birth.listener);
    return platform;
}

/* The host threads that are left die with the sentry, and its descriptors close with it. */
void platform_free(struct platform *platform)
{
    if (!platform)
        return;
    loop_set_spinner(platform->loop, NULL);
    loop_timer_cancel(platform->loop, &platform->late_sweep);
    loop_timer_cancel(platform->loop, &platform->notify.sweep);
    if (platform->template)
        thread_free(platform->template);
    while (!list_is_empty(&platform->unborn))
        thread_unexpect(platform);
    desks_free(platform);
    code_files_free(platform);

    hash_destroy(&platform->threads);
    mem_free(platform);
}

bool platform_has_guests(const struct platform *platform)
{
    return platform->threads.count > 1;
}
