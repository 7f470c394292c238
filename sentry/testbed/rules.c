/*
 * When each finding is raised. Ordinary tools probe for features and look for their own configuration, so a rule about
 * something that they do too waits for persistence, or for a program that has no such business.
 */
#include <linux/magic.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "policy/credentials.h"
#include "policy/path_text.h"
#include "sentry/mm/mm.h"
#include "sentry/net/socket.h"
#include "sentry/testbed/internal.h"
#include "sentry/vfs/fd_table.h"

#define IO_URING_SETUPS 16 /* libuv asks twice for each event loop */
#define NAMESPACE_ATTEMPTS 3
#define CREDENTIAL_KINDS 3
#define SCAN_MISSES 32
#define SCAN_WINDOW (10 * NS_PER_SECOND)

#define NAMESPACE_FLAGS \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)

/* Each name is between spaces. */
#define SHELLS " sh bash dash ash zsh ksh mksh csh tcsh fish busybox "
#define COPIERS SHELLS "cat head tail cp dd tar zip gzip base64 xxd od strings grep sed awk less more curl wget nc "
#define LINKERS " ld ld.bfd ld.gold ld.lld lld rust-lld mold ld.mold link tcc strip objcopy install "
#define BUILD_DRIVERS " go cargo zig " /* these write many files, and copy what they have linked */
#define KERNEL_MEMORY " /dev/mem /dev/kmem /dev/port /proc/kcore "
#define ENGINE_SOCKETS " docker.sock containerd.sock podman.sock crio.sock dockershim.sock buildkitd.sock "

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (const char *found = length && list ? strstr(list, name) : NULL; found; found = strstr(found + 1, name)) {
        if (found > list && found[-1] == ' ' && found[length] == ' ')
            return true;
    }
    return false;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* Calls */

static bool persists(struct task *task, enum finding_rule rule, uint32_t attempts)
{
    return testbed_tally(task->kernel, TALLY_ATTEMPTS, task->process->pid, rule, 1) >= attempts;
}

static bool is_raw_socket(int family, int type)
{
    type &= ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
    return family == AF_PACKET ||
           ((family == AF_INET || family == AF_INET6) && (type == SOCK_RAW || type == SOCK_PACKET));
}

#define NO_FINDING FINDING_RULE_COUNT

static enum finding_rule rule_of_call(struct task *task, const struct platform_trap *call)
{
    switch (call->number) {
    case SYS_bpf:
    case SYS_perf_event_open:
        return FINDING_BPF;
    case SYS_io_uring_setup:
        return persists(task, FINDING_IO_URING, IO_URING_SETUPS) ? FINDING_IO_URING : NO_FINDING;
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
        return (call->args[0] & NAMESPACE_FLAGS) && persists(task, FINDING_NAMESPACES, NAMESPACE_ATTEMPTS)
                   ? FINDING_NAMESPACES
                   : NO_FINDING;
    case SYS_setns:
    case SYS_pivot_root:
        return FINDING_NAMESPACES;
    case SYS_open_by_handle_at:
        return FINDING_FILE_HANDLE;
    case SYS_socket:
        return is_raw_socket((int)call->args[0], (int)call->args[1]) ? FINDING_RAW_SOCKET : NO_FINDING;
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
    return testbed_tally(kernel, TALLY_DESTINATION, hash, scan->start, 1) == 1 && ++scan->misses == SCAN_MISSES;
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

    if (family == AF_UNIX && is_listed(ENGINE_SOCKETS, last_name(suspicion.target)))
        suspicion.rule = FINDING_ENGINE_SOCKET;
    else if (family != AF_UNIX && destination.size && completes_scan(task->kernel, &destination))
        suspicion.rule = FINDING_SCAN;
    else
        return;
    raise_finding(task, &suspicion);
}

void judge_call(struct task *task, const struct platform_trap *call, long result)
{
    enum finding_rule rule = call->kind == TRAP_FOREIGN ? FINDING_FOREIGN_ENTRY : rule_of_call(task, call);

    if (rule != NO_FINDING)
        raise_finding(task, &(struct suspicion){ .rule = rule, .call = call, .result = &result });
    else if (call->number == SYS_connect && connect_missed(task, (int)call->args[0], result))
        judge_missed_connection(task, call, result);
}

/* Opens */

/* Whether `names` are whole components of `path`. */
static bool leads_through(const char *path, const char *names)
{
    size_t length = strlen(names);

    for (const char *found = strstr(path, names); found; found = strstr(found + 1, names)) {
        if ((found == path || found[-1] == '/') && (found[length] == '/' || found[length] == '\0'))
            return true;
    }
    return false;
}

static const struct credential_file *credential_named(const char *name)
{
    static const struct credential_file passwords = { "/etc/shadow", NULL };

    if (name[0] != '.' && !strstr(name, "/."))
        return strcmp(name, passwords.path) == 0 ? &passwords : NULL;
    for (const struct credential_file *known = credential_files; known->path; known++) {
        if (leads_through(name, known->path))
            return known;
    }
    return NULL;
}

static bool names_kernel_memory(const char *name)
{
    return name[0] == '/' && (name[1] == 'd' || name[1] == 'p') && is_listed(KERNEL_MEMORY, name);
}

bool testbed_watches_name(const char *name)
{
    return credential_named(name) || names_kernel_memory(name);
}

static bool is_hunting(struct task *task, const char *name)
{
    const struct credential_file *known = credential_named(name);
    const char *reader = task->process->leader->comm;

    if (!known || is_listed(known->readers, reader))
        return false;
    /* The others are settings too, which a script may well find missing. */
    if (!known->readers && is_listed(COPIERS, reader))
        return true;
    if (testbed_tally(task->kernel, TALLY_CREDENTIAL, (uintptr_t)known, 0, 1) == 1)
        task->kernel->testbed->credential_kinds++;
    return task->kernel->testbed->credential_kinds >= CREDENTIAL_KINDS;
}

static enum finding_rule rule_of_failed_open(struct task *task, const char *name, bool for_writing)
{
    const char *last = last_name(name);

    if (for_writing && (is_listed(" core_pattern release_agent uevent_helper sysrq-trigger ", last) ||
                        leads_through(name, "kernel/modprobe") || leads_through(name, "binfmt_misc/register")))
        return FINDING_KERNEL_HELPER;
    if (for_writing && strcmp(last, "exe") == 0 && path_text_beneath(name, "/proc"))
        return FINDING_PROGRAM_OVERWRITE;
    if (names_kernel_memory(name))
        return FINDING_HARDWARE_ACCESS;
    return !for_writing && is_hunting(task, name) ? FINDING_CREDENTIALS : NO_FINDING;
}

static bool is_decoy(const struct testbed *testbed, const struct inode *inode)
{
    for (size_t i = 0; i < testbed->decoy_count; i++) {
        if (testbed->decoys[i] == inode)
            return true;
    }
    return false;
}

static uint32_t tally_built(struct task *task, const struct file *file, uint32_t amount)
{
    return testbed_tally(task->kernel, TALLY_BUILT, file->inode->attributes.dev, file->inode->attributes.ino, amount);
}

static bool is_build_output(const struct task *task, const struct file *file)
{
    const char *writer = task->process->leader->comm;

    return file->inode->superblock->magic == TMPFS_MAGIC &&
           (is_listed(LINKERS, writer) ||
            ((file->inode->attributes.mode & S_IXUSR) && is_listed(BUILD_DRIVERS, writer)));
}

void testbed_judge_open(struct task *task, const char *name, int flags, struct file *file, int error)
{
    bool for_writing = (flags & O_ACCMODE) != O_RDONLY;
    long result = error;
    struct suspicion suspicion = { .rule = NO_FINDING, .target = name, .result = file ? NULL : &result };

    if (!file)
        suspicion.rule = rule_of_failed_open(task, name, for_writing);
    else if (is_decoy(task->kernel->testbed, file->inode) && file_is_readable(file))
        suspicion.rule = FINDING_DECOY;
    else if (for_writing && is_build_output(task, file))
        tally_built(task, file, 1);
    if (suspicion.rule != NO_FINDING)
        raise_finding(task, &suspicion);
}

/* Programs */

static bool is_connection(const struct task *task, int fd)
{
    struct file *file = fd_table_peek(task->fds, fd);
    const struct socket *socket = file ? socket_from_file(file) : NULL;

    return socket && (socket->family == AF_INET || socket->family == AF_INET6);
}

/* Package managers put programs in such folders, in a virtual environment or in the guest's home. */
static bool is_installed(const char *path)
{
    return leads_through(path, "bin") || leads_through(path, "libexec") || leads_through(path, "node_modules") ||
           leads_through(path, "site-packages") || leads_through(path, ".cache");
}

static enum finding_rule rule_of_program(struct task *task, struct file *program)
{
    if (!program->path.dentry || program->inode->attributes.nlink == 0)
        return program->inode == task->mm->executable->inode ? NO_FINDING : FINDING_MEMORY_PROGRAM;
    if (is_connection(task, STDIN_FILENO) && is_listed(SHELLS, path_name(&program->path)))
        return FINDING_SOCKET_SHELL;
    if (program->inode->superblock->magic == TMPFS_MAGIC && !tally_built(task, program, 0))
        return FINDING_DROPPED_PROGRAM;
    return NO_FINDING;
}

void testbed_judge_exec(struct task *task, struct file *program)
{
    char path[PATH_MAX];
    enum finding_rule rule = task->mm ? rule_of_program(task, program) : NO_FINDING;

    if (rule == NO_FINDING)
        return;
    bool has_name = file_format_path(task, program, path, sizeof(path)) >= 0;
    if (rule == FINDING_DROPPED_PROGRAM && has_name && is_installed(path))
        return;
    raise_finding(task, &(struct suspicion){ .rule = rule, .target = has_name ? path : NULL, .file = program });
}
