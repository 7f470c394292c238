/* Asks the host what it offers, in children, so that nothing sticks to the caller. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/internal.h"
#include "platform/notify/flags.h"

static int new_listener(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, LISTENER_FILTER_FLAGS, &(struct sock_fprog){ 1, &allow });
}

static bool has_listener(void)
{
    return new_listener() >= 0;
}

static bool has_synchronous_wake(void)
{
    return ioctl(new_listener(), SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == 0;
}

static bool can_trace_child(void)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    if (child < 0)
        return false;
    bool seized = ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return seized;
}

/* Linux looks at a file's format only once every security module has let it through. It seeks no module for text. */
int platform_try_exec(void)
{
    static char *const argv[] = { "agentsentry-guest", NULL };
    const char *text = "this is no program";
    AUTO_CLOSE int file = host_memfd("probe");
    int result = file < 0 ? file : host_write_all(file, text, strlen(text));

    _Static_assert(SLOT_STUB == 1, "PLATFORM_STUB_PATH holds the slot");
    if (result < 0)
        return result;
    if (dup3(file, SLOT_STUB, O_CLOEXEC) >= 0)
        syscall(SYS_execveat, SLOT_STUB, "", argv, NULL, AT_EMPTY_PATH);
    return errno == ENOEXEC ? 0 : -errno;
}

static bool can_exec_from_memory(void)
{
    return platform_try_exec() == 0;
}

struct platform_features platform_probe(void)
{
    return (struct platform_features){
        .trace_children = host_try_in_child(can_trace_child),
        .exec_from_memory = host_try_in_child(can_exec_from_memory),
        .notify = host_try_in_child(has_listener),
        .synchronous_wake = host_try_in_child(has_synchronous_wake),
        .process_vm = host_try_in_child(memory_calls_work),
        .decoder = host_try_in_child(platform_load_decoder),
    };
}
