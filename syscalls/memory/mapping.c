/* The mapping calls. The host runs their usual forms directly, so these handlers mostly see the rest. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sentry/mm/map.h"
#include "sentry/mm/memfd.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/memory/handlers.h"

#define PROT_ATOMIC 0x8 /* PROT_SEM, which means nothing on this architecture */

long sys_mmap(struct task *task, const struct syscall_args *args)
{
    const struct map_request request = {
        .address = arg_u64(args, 0),
        .length = arg_u64(args, 1),
        .protection = arg_u64(args, 2),
        .flags = arg_u64(args, 3),
        .fd = arg_u64(args, 4),
        .offset = arg_u64(args, 5),
    };

    if (request.offset % PAGE_BYTES != 0)
        return -EINVAL;
    if (request.flags & MAP_ANONYMOUS)
        return map_anonymous(task, &request);
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 4));
    if (!file)
        return -EBADF;
    return map_file(task, file, &request);
}

long sys_mprotect(struct task *task, const struct syscall_args *args)
{
    uint64_t protection = arg_u64(args, 2) & ~PROT_ATOMIC;

    if (protection & ~(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN))
        return -EINVAL;
    return map_protect(task, arg_u64(args, 0), arg_u64(args, 1), protection);
}

long sys_pkey_mprotect(struct task *task, const struct syscall_args *args)
{
    return arg_int(args, 3) == -1 ? sys_mprotect(task, args) : -EINVAL;
}

long sys_mremap(struct task *task, const struct syscall_args *args)
{
    if (arg_u64(args, 3) & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP))
        return -EINVAL;
    return platform_call(task->thread, SYS_mremap, args->values);
}

long sys_madvise(struct task *task, const struct syscall_args *args)
{
    uint64_t address = arg_u64(args, 0), length = arg_u64(args, 1);
    int advice = arg_int(args, 2);

    if (address % PAGE_BYTES != 0 || length > UINT64_MAX - PAGE_BYTES - address)
        return -EINVAL;
    switch (advice) {
    case MADV_NORMAL ... MADV_DONTNEED:
    case MADV_FREE:
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_HUGEPAGE ... MADV_KEEPONFORK:
        return map_call_on_range(task, SYS_madvise, address, length, advice);
    case MADV_DONTNEED_LOCKED:
        return map_call_on_range(task, SYS_madvise, address, length, MADV_DONTNEED);
    case MADV_COLD: /* hints, which Linux too is free to ignore */
    case MADV_PAGEOUT:
        return map_check_range(task, address, length);
    case MADV_REMOVE:
        return -EOPNOTSUPP;
    default:
        return -EINVAL;
    }
}

long sys_msync(struct task *task, const struct syscall_args *args)
{
    int flags = arg_int(args, 2);

    if (flags & ~(MS_ASYNC | MS_SYNC | MS_INVALIDATE))
        return -EINVAL;
    return map_call_on_range(task, SYS_msync, arg_u64(args, 0), arg_u64(args, 1), flags);
}

long sys_mincore(struct task *task, const struct syscall_args *args)
{
    uint64_t address = arg_u64(args, 0), length = arg_u64(args, 1);
    unsigned char resident[PAGE_BYTES] = { 0 };

    if (address % PAGE_BYTES != 0)
        return -EINVAL;
    if (address > GUEST_ADDRESS_LIMIT || length > GUEST_ADDRESS_LIMIT - address)
        return -ENOMEM;
    uint64_t pages = ALIGN_UP(length, PAGE_BYTES) / PAGE_BYTES;
    for (uint64_t done = 0; done < pages; done += sizeof(resident)) {
        size_t count = MIN(pages - done, sizeof(resident));
        const uint64_t call[6] = { address + done * PAGE_BYTES, count * PAGE_BYTES };
        long error =
            task_must_exit(task) ? -EINTR : platform_call_with(task->thread, SYS_mincore, call, 2, resident, count);
        if (!error)
            error = copy_to_guest(task, guest_add(arg_addr(args, 2), done), resident, count);
        if (error)
            return error;
    }
    return 0;
}

long sys_memfd_create(struct task *task, const struct syscall_args *args)
{
    unsigned flags = arg_u32(args, 1);
    char name[MEMFD_NAME_SIZE];
    AUTO_FILE struct file *file = NULL;

    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL | MFD_EXEC))
        return -EINVAL;
    if ((flags & MFD_EXEC) && (flags & MFD_NOEXEC_SEAL))
        return -EINVAL;
    long length = copy_string_from_guest(task, name, arg_addr(args, 0), sizeof(name));
    if (length < 0)
        return length == -ENAMETOOLONG ? -EINVAL : length;
    int error = memfd_new(task, name, flags, &file);
    return error ? error : fd_install(task, file, flags & MFD_CLOEXEC);
}
