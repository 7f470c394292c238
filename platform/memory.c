/* Guest memory: by process_vm_readv and process_vm_writev or, where a container refuses those, by /proc/PID/mem. */
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/internal.h"

bool memory_calls_work(void)
{
    char from = 1, to = 0;
    return process_vm_readv(getpid(), &(struct iovec){ &to, 1 }, 1, &(struct iovec){ &from, 1 }, 1, 0) == 1;
}

/* This way is slower for large copies, and ignores page protection, so it misses some EFAULTs. */
static long copy_through_file(struct platform_thread *thread, bool writing, const struct iovec *local,
                              size_t local_count, const struct iovec *remote, size_t remote_count)
{
    const struct platform_config *config = &thread->platform->config;
    struct space *space = thread->process->space;
    size_t local_offset = 0, remote_offset = 0;
    long total = 0;

    if (!space->memory_file) {
        int fd = config->open_memory(config->owner, thread->tid);
        if (fd < 0)
            return fd;
        space->memory_file = fd;
    }
    while (local_count && remote_count) {
        size_t size = MIN(local->iov_len - local_offset, remote->iov_len - remote_offset);
        char *bytes = (char *)local->iov_base + local_offset;
        off_t address = (off_t)((uintptr_t)remote->iov_base + remote_offset);
        long moved = writing ? pwrite(space->memory_file, bytes, size, address)
                             : pread(space->memory_file, bytes, size, address);
        total += MAX(moved, 0);
        if (moved != (long)size)
            return total ? total : -EFAULT;
        if ((local_offset += size) == local->iov_len)
            local++, local_count--, local_offset = 0;
        if ((remote_offset += size) == remote->iov_len)
            remote++, remote_count--, remote_offset = 0;
    }
    return total;
}

long platform_read(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                   const struct iovec *remote, size_t remote_count)
{
    if (thread->state == THREAD_DEAD)
        return -ESRCH;

    if (!thread->platform->has_memory_calls)
        return copy_through_file(thread, false, local, local_count, remote, remote_count);
    return host_result(process_vm_readv(thread->tid, local, local_count, remote, remote_count, 0));
}

long platform_write(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                    const struct iovec *remote, size_t remote_count)
{
    if (thread->state == THREAD_DEAD)
        return -ESRCH;

    if (!thread->platform->has_memory_calls)
        return copy_through_file(thread, true, local, local_count, remote, remote_count);
    return host_result(process_vm_writev(thread->tid, local, local_count, remote, remote_count, 0));
}

int guest_put(struct platform_thread *thread, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = { (void *)bytes, size }, remote = { (void *)address, size };
    return platform_write(thread, &local, 1, &remote, 1) == (long)size ? 0 : -EFAULT;
}

int guest_get(struct platform_thread *thread, void *bytes, uint64_t address, size_t size)
{
    struct iovec local = { bytes, size }, remote = { (void *)address, size };
    return platform_read(thread, &local, 1, &remote, 1) == (long)size ? 0 : -EFAULT;
}

int platform_peek(struct platform_thread *thread, guest_addr address, uint64_t *word)
{
    return thread_stop(thread) ? (int)host_ptrace(PTRACE_PEEKDATA, thread, address.value, (uintptr_t)word) : -ESRCH;
}

int platform_poke(struct platform_thread *thread, guest_addr address, uint64_t word)
{
    return thread_stop(thread) ? (int)host_ptrace(PTRACE_POKEDATA, thread, address.value, word) : -ESRCH;
}
