/* The findings that a call raises by its number and arguments, and those about connections. */
#include <linux/sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "sentry/testbed/rules.h"
#include "sentry/vfs/fd_table.h"

#define PERSISTENT_ATTEMPTS 3
#define SCAN_MISSES 32
#define SCAN_WINDOW (10 * NS_PER_SECOND)

#define NAMESPACE_FLAGS \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)

#define PINGERS " ping ping4 ping6 traceroute "
#define ENGINE_SOCKETS " docker.sock containerd.sock podman.sock crio.sock dockershim.sock buildkitd.sock "

static enum finding_rule if_persistent(struct task *task, enum finding_rule rule)
{
    return testbed_tally(task->kernel, TALLY_ATTEMPTS, task->process->pid, rule) >= PERSISTENT_ATTEMPTS ? rule
                                                                                                        : NO_FINDING;
}

/* libuv asks anew for each event loop, and Node makes one for each worker and each execSync. */
static bool is_libuv_ring(uint32_t entries)
{
    return entries == 64 || entries == 256;
}

static enum finding_rule rule_of_clone_flags(struct task *task, uint64_t flags)
{
    return flags & NAMESPACE_FLAGS ? if_persistent(task, FINDING_NAMESPACES) : NO_FINDING;
}

/* 0 if they cannot be read. */
static uint64_t clone3_flags(struct task *task, guest_addr arguments)
{
    uint64_t flags;

    return copy_from_guest(task, &flags, arguments, sizeof(flags)) == 0 ? flags : 0;
}

static bool is_raw_socket(int family, int type)
{
    type &= ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
    return family == AF_PACKET ||
           ((family == AF_INET || family == AF_INET6) && (type == SOCK_RAW || type == SOCK_PACKET));
}

static enum finding_rule rule_of_call(struct task *task, const struct platform_trap *call, long result)
{
    switch (call->number) {
    case SYS_bpf:
    case SYS_perf_event_open:
        return FINDING_BPF;
    case SYS_io_uring_setup:
        return is_libuv_ring(call->args[0]) ? NO_FINDING : if_persistent(task, FINDING_IO_URING);
    case SYS_io_uring_enter:
    case SYS_io_uring_register:
        return FINDING_IO_URING;
    case SYS_userfaultfd:
        return FINDING_USERFAULTFD;
    case SYS_add_key:
    case SYS_request_key:
    case SYS_keyctl:
        return FINDING_KEYRING;
    case SYS_init_module:
    case SYS_finit_module:
    case SYS_delete_module:
    case SYS_kexec_load:
    case SYS_kexec_file_load:
        return FINDING_KERNEL_CODE;
    case SYS_iopl:
    case SYS_ioperm:
        return FINDING_HARDWARE_ACCESS;
    case SYS_clone:
    case SYS_unshare:
        return rule_of_clone_flags(task, call->args[0]);
    case SYS_clone3:
        return result < 0 ? rule_of_clone_flags(task, clone3_flags(task, GUEST_ADDR(call->args[0]))) : NO_FINDING;
    case SYS_setns:
    case SYS_pivot_root:
        return FINDING_NAMESPACES;
    case SYS_open_by_handle_at:
        return FINDING_FILE_HANDLE;
    case SYS_socket:
        return is_raw_socket((int)call->args[0], (int)call->args[1]) && !runs_one_of(task, PINGERS) ? FINDING_RAW_SOCKET
                                                                                                    : NO_FINDING;
    case SYS_ioctl:
        return (uint32_t)call->args[1] == TIOCSTI || (uint32_t)call->args[1] == TIOCLINUX ? FINDING_TERMINAL_INJECTION
                                                                                          : NO_FINDING;
    default:
        return NO_FINDING;
    }
}

/* Waiting for one server to come up misses the same destination many times, and so counts once. */
static bool completes_scan(struct kernel *kernel, const struct buffer *destination)
{
    __auto_type scan = &kernel->testbed->scan;
    int64_t now = monotonic_now();

    if (now - scan->start > SCAN_WINDOW) {
        scan->start = now;
        scan->misses = 0;
    }
    uint64_t hash = hash_bytes(destination->data, destination->size, kernel->hash_seed);
    return testbed_tally(kernel, TALLY_DESTINATION, hash, scan->start) == 1 && ++scan->misses == SCAN_MISSES;
}

/* A connection that has not blocked may have failed already, with the error kept for later. */
static bool connect_missed(struct task *task, int fd, long result)
{
    struct file *file = fd_table_peek(task->fds, fd);

    if (result == -EINPROGRESS)
        return file && (file_ready(task, file) & POLLERR);
    return result == -ECONNREFUSED || result == -ENETUNREACH || result == -EHOSTUNREACH || result == -EACCES ||
           result == -EPERM || result == -ENOENT || result == -ETIMEDOUT;
}

static void judge_missed_connection(struct task *task, const struct platform_trap *call, long result)
{
    AUTO_BUFFER struct buffer destination = { 0 };
    int family = append_socket_address(&destination, task, GUEST_ADDR(call->args[1]), (uint32_t)call->args[2]);
    struct suspicion suspicion = { .target = buffer_text(&destination), .call = call, .result = &result };

    if (family == AF_UNIX && is_listed(ENGINE_SOCKETS, basename(suspicion.target)))
        suspicion.rule = FINDING_ENGINE_SOCKET;
    else if (family != AF_UNIX && destination.size && completes_scan(task->kernel, &destination))
        suspicion.rule = FINDING_SCAN;
    else
        return;
    raise_finding(task, &suspicion);
}

void judge_call(struct task *task, const struct platform_trap *call, long result)
{
    enum finding_rule rule = call->kind == TRAP_FOREIGN ? FINDING_FOREIGN_ENTRY : rule_of_call(task, call, result);

    if (rule != NO_FINDING)
        raise_finding(task, &(struct suspicion){ .rule = rule, .call = call, .result = &result });
    else if (call->number == SYS_connect && connect_missed(task, (int)call->args[0], result))
        judge_missed_connection(task, call, result);
}
