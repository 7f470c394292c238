/* mmap: the sentry checks the guest's rights to a file, and the host maps a descriptor that has no more than those. */
#include "sentry/mm/map.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/resident.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/memory_file.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/report.h"

#define ALL_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define PLACEMENT_FLAGS (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT | MAP_NORESERVE | MAP_POPULATE | MAP_STACK)
/* Linux ignores the first two, and the dynamic linker passes one of them with every library. */
#define FILE_FLAGS (MAP_DENYWRITE | MAP_EXECUTABLE | MAP_NONBLOCK | PLACEMENT_FLAGS)
#define VALIDATED_FLAGS (MAP_TYPE | MAP_GROWSDOWN | MAP_LOCKED | MAP_HUGETLB | FILE_FLAGS)

static bool is_shared(const struct map_request *request)
{
    return (request->flags & MAP_TYPE) != MAP_PRIVATE;
}

static int check_request(const struct map_request *request)
{
    uint64_t type = request->flags & MAP_TYPE;

    if (request->length == 0)
        return -EINVAL;
    if (request->length > GUEST_ADDRESS_LIMIT)
        return -ENOMEM;
    if (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE)
        return -EINVAL;
    return 0;
}

static long map_with_token(struct task *task, int host_fd, const struct map_request *request, uint64_t token)
{
    uint64_t protection = request->protection & ALL_ACCESS;
    uint64_t flags = (request->flags & FILE_FLAGS) | (is_shared(request) ? MAP_SHARED : MAP_PRIVATE);
    const uint64_t args[6] = { request->address, request->length, protection, flags, request->fd, request->offset };

    bool is_unchanged = protection == request->protection && flags == request->flags;
    return platform_map_file(task->thread, args, host_fd, is_unchanged ? token : 0);
}

long map_host_descriptor(struct task *task, int host_fd, const struct map_request *request)
{
    return map_with_token(task, host_fd, request, 0);
}

static long map_shared_zeros(struct task *task, const struct map_request *request)
{
    struct map_request whole = *request;
    CLEANUP(memory_file_destroy) struct memory_file memory;

    memory_file_init(&memory, task->kernel);
    if (request->flags & MAP_GROWSDOWN)
        return -EINVAL;
    int error = memory_file_truncate(&memory, ALIGN_UP(request->length, PAGE_BYTES));
    int host_fd = error ? error : memory_file_map_source(&memory, true);
    if (host_fd < 0)
        return host_fd;
    mapping_name_record(task->kernel, host_fd, "/dev/zero (deleted)", kernel_unique_id(task->kernel));
    whole.offset = 0;
    return map_host_descriptor(task, host_fd, &whole);
}

long map_anonymous(struct task *task, const struct map_request *request)
{
    int error = check_request(request);
    if (error)
        return error;
    if ((request->flags & MAP_TYPE) == MAP_SHARED_VALIDATE)
        return -EINVAL;
    if (request->flags & MAP_HUGETLB)
        return -ENOMEM; /* as on a host that has reserved no huge page */
    if (is_shared(request))
        return map_shared_zeros(task, request);

    uint64_t flags = (request->flags & (PLACEMENT_FLAGS | MAP_GROWSDOWN)) | MAP_PRIVATE | MAP_ANONYMOUS;
    if (request->flags & MAP_LOCKED)
        flags |= MAP_POPULATE;
    const uint64_t args[6] = { request->address, request->length, request->protection & ALL_ACCESS, flags, -1, 0 };
    return platform_call(task->thread, SYS_mmap, args);
}

static int check_file_access(const struct file *file, const struct map_request *request)
{
    if ((request->flags & MAP_TYPE) == MAP_SHARED_VALIDATE && (request->flags & ~VALIDATED_FLAGS))
        return -EOPNOTSUPP;
    if (is_shared(request) && (request->protection & PROT_WRITE) && !file_is_writable(file))
        return -EACCES;
    if (!file_is_readable(file))
        return -EACCES;
    if ((request->protection & PROT_EXEC) && file->path.mount && (file->path.mount->flags & MS_NOEXEC))
        return -EPERM;
    if (!file->ops->map_source && !file->ops->maps_as_zero)
        return -ENODEV;
    return request->flags & MAP_GROWSDOWN ? -EINVAL : 0;
}

static long map_zero_device(struct task *task, const struct map_request *request)
{
    struct map_request anonymous = *request;

    if (is_shared(request))
        anonymous.flags = (request->flags & ~MAP_TYPE) | MAP_SHARED;
    return map_anonymous(task, &anonymous);
}

bool map_is_c_library(const struct file *file)
{
    static const char *const starts[] = { "libc.so", "libc-2.", "libpthread" };
    const char *name = file->path.mount ? path_name(&file->path) : "";

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    }
    return false;
}

/* Only what the dynamic linker maps is run as it is: an emulator maps libraries too. */
static bool is_c_library_code(struct task *task, const struct file *file, const struct map_request *request)
{
    return request->protection == (PROT_READ | PROT_EXEC) && !is_shared(request) && map_is_c_library(file) &&
           platform_called_by_loader(task->thread);
}

long map_file(struct task *task, struct file *file, const struct map_request *request)
{
    if (request->flags & MAP_HUGETLB)
        return -EINVAL;
    int error = check_request(request);
    if (!error)
        error = check_file_access(file, request);
    if (error)
        return error;
    if (file->ops->maps_as_zero)
        return map_zero_device(task, request);

    bool writable = is_shared(request) && file_is_writable(file);
    int host_fd = file->ops->map_source(task, file, writable);
    if (host_fd < 0)
        return host_fd;
    resident_close(file->inode->writing);
    if (is_shared(request) && file->ops->content_id &&
        shared_files_add(&task->mm->shared_files, file->ops->content_id(file)) < 0)
        return -ENOMEM;
    if (writable)
        report_vanishing(task, VANISHING_CHANGED, &file->path);

    const struct mapping_name *name = mapping_name_record_file(task, file, host_fd);
    /* A process has one host descriptor table, so only one of its own tables may be mirrored there. */
    bool may_stay_open = name && !writable && task->fds == task->process->leader->fds;
    long result = map_with_token(task, host_fd, request, may_stay_open ? name->token : 0);
    bool is_placed = result >= 0 || (result == PLATFORM_CONTINUED && (request->flags & MAP_FIXED));
    if (is_placed && is_c_library_code(task, file, request))
        platform_note_text(task->thread,
                           &(struct platform_text){ TEXT_OF_LIBRARY,
                                                    GUEST_ADDR(result >= 0 ? (uint64_t)result : request->address),
                                                    .size = request->length, request->offset,
                                                    file->ops->map_source(task, file, false), true });
    return result;
}

long map_call_on_range(struct task *task, long number, uint64_t address, uint64_t length, uint64_t value)
{
    const uint64_t args[6] = { address, length, value };
    return platform_call(task->thread, number, args);
}

long map_protect(struct task *task, uint64_t address, uint64_t length, uint64_t protection)
{
    if (protection & PROT_WRITE)
        platform_restore_text(task->thread, GUEST_ADDR(address), length);
    return map_call_on_range(task, SYS_mprotect, address, length, protection);
}

int map_check_range(struct task *task, uint64_t address, uint64_t length)
{
    /* All that an asynchronous msync does is to look for holes. */
    return (int)map_call_on_range(task, SYS_msync, address, length, MS_ASYNC);
}
