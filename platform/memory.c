/* Guest memory. */
#include <sys/ptrace.h>

#include "base/host.h"
#include "platform/internal.h"

long platform_read(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                   const struct iovec *remote, size_t remote_count)
{
    if (thread->state == THREAD_DEAD)
        return -ESRCH;
    return host_result(process_vm_readv(thread->tid, local, local_count, remote, remote_count, 0));
}

long platform_write(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                    const struct iovec *remote, size_t remote_count)
{
    if (thread->state == THREAD_DEAD)
        return -ESRCH;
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
