/* System V shared memory segments, and the attachments that keep a removed one alive. */
#include "sentry/mm/shm.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/mm/map.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/memory_file.h"
#include "sentry/mm/mm.h"
#include "sentry/mm/state.h"
#include "sentry/task/task.h"

struct segment {
    struct sysv_object object;
    struct memory_file memory; /* whole pages */
    uint64_t size;
    uint64_t attachments;
    int64_t attach_time, detach_time;
    int creator_pid, last_pid;
};

struct attachment {
    struct list link; /* in mm->shm_attachments */
    struct segment *segment;
    uint64_t address;
};

static struct sysv_table *table_of(const struct kernel *kernel)
{
    return &kernel->mm->segments;
}

static struct segment *segment_of(struct sysv_object *object)
{
    return object ? container_of(object, struct segment, object) : NULL;
}

static void segment_free(struct segment *segment)
{
    sysv_remove(table_of(segment->memory.kernel), &segment->object);
    memory_file_destroy(&segment->memory);
    mem_free(segment);
}

static void free_if_abandoned(struct segment *segment)
{
    if (segment->attachments == 0 && (segment->object.mode & SHM_DEST))
        segment_free(segment);
}

static int segment_new(struct task *task, key_t key, uint64_t size, int flags)
{
    if (size == 0 || size > SHM_MAX_BYTES)
        return -EINVAL;
    if (size > GUEST_ADDRESS_LIMIT || (flags & SHM_HUGETLB))
        return -ENOMEM;
    AUTO_FREE struct segment *segment = NEW(struct segment);
    if (!segment)
        return -ENOMEM;
    memory_file_init(&segment->memory, task->kernel);
    segment->size = size;
    segment->creator_pid = task->process->pid;

    int result = memory_file_truncate(&segment->memory, ALIGN_UP(size, PAGE_BYTES));
    if (result == 0)
        result = sysv_add(task, table_of(task->kernel), &segment->object, key, flags, SHM_MAX_SEGMENTS);
    return result < 0 ? result : TAKE(segment)->object.id;
}

int shm_get(struct task *task, key_t key, uint64_t size, int flags)
{
    struct sysv_object *found;

    int error = sysv_look_up(task, table_of(task->kernel), key, flags, &found);
    if (found && error != -EEXIST && size > segment_of(found)->size)
        return -EINVAL;
    if (error)
        return error;
    return found ? found->id : segment_new(task, key, size, flags);
}

/* It is on no list yet, but counts, and so keeps the segment. */
static struct attachment *attachment_new(struct segment *segment, uint64_t address)
{
    struct attachment *attachment = NEW(struct attachment);

    if (attachment) {
        *attachment = (struct attachment){ .segment = segment, .address = address };
        segment->attachments++;
    }
    return attachment;
}

static void attachment_free(struct attachment *attachment)
{
    struct segment *segment = attachment->segment;

    list_remove(&attachment->link);
    mem_free(attachment);
    segment->attachments--;
    free_if_abandoned(segment);
}

static void end_attachment(struct attachment *attachment)
{
    attachment->segment->detach_time = sysv_now();
    attachment_free(attachment);
}

static struct attachment *attachment_at(const struct mm *mm, uint64_t address)
{
    list_for_each(attachment, &mm->shm_attachments, struct attachment, link) {
        if (attachment->address == address)
            return attachment;
    }
    return NULL;
}

static long map_segment(struct task *task, struct segment *segment, uint64_t address, int flags)
{
    int placement = flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    const struct map_request request = {
        .address = address,
        .length = segment->memory.size,
        .protection = PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE) | (flags & SHM_EXEC ? PROT_EXEC : 0),
        .flags = MAP_SHARED | (address ? placement : 0),
    };
    char name[32];

    int host_fd = memory_file_map_source(&segment->memory, !(flags & SHM_RDONLY));
    if (host_fd < 0)
        return host_fd;
    snprintf(name, sizeof(name), "/SYSV%08x (deleted)", segment->object.key);
    mapping_name_record(task->kernel, host_fd, name, segment->object.id);
    long result = map_host_descriptor(task, host_fd, &request);
    return result == -EEXIST ? -EINVAL : result;
}

long shm_attach(struct task *task, int id, guest_addr address, int flags)
{
    uint64_t start = flags & SHM_RND ? ALIGN_DOWN(address.value, PAGE_BYTES) : address.value;
    struct segment *segment = segment_of(sysv_find(table_of(task->kernel), id));

    if (start % PAGE_BYTES != 0 || (start == 0 && (flags & SHM_REMAP)) || !segment)
        return -EINVAL;
    int error =
        sysv_permit(task, &segment->object, R_OK | (flags & SHM_RDONLY ? 0 : W_OK) | (flags & SHM_EXEC ? X_OK : 0));
    if (error)
        return error;
    struct attachment *attachment = attachment_new(segment, 0);
    if (!attachment)
        return -ENOMEM;

    long result = map_segment(task, segment, start, flags);
    if (result < 0) {
        attachment_free(attachment);
        return result;
    }
    struct attachment *replaced = attachment_at(task->mm, result);
    if (replaced)
        end_attachment(replaced);
    attachment->address = result;
    list_append(&task->mm->shm_attachments, &attachment->link);
    segment->attach_time = sysv_now();
    segment->last_pid = task->process->pid;
    return result;
}

int shm_detach(struct task *task, guest_addr address)
{
    struct attachment *attachment = attachment_at(task->mm, address.value);

    if (!attachment)
        return -EINVAL;
    uint64_t length = attachment->segment->memory.size;
    attachment->segment->last_pid = task->process->pid;
    end_attachment(attachment);
    return (int)map_call_on_range(task, SYS_munmap, address.value, length, 0);
}

int shm_copy_attachments(struct mm *to, const struct mm *from)
{
    list_for_each(attachment, &from->shm_attachments, struct attachment, link) {
        struct attachment *copy = attachment_new(attachment->segment, attachment->address);
        if (!copy)
            return -ENOMEM;
        list_append(&to->shm_attachments, &copy->link);
    }
    return 0;
}

void shm_drop_attachments(struct mm *mm)
{
    list_for_each_safe(attachment, &mm->shm_attachments, struct attachment, link)
        end_attachment(attachment);
}

void shm_destroy_all(struct kernel *kernel)
{
    struct sysv_table *table = table_of(kernel);

    for (int index = 0; index < table->slot_count; index++) {
        if (sysv_at(table, index))
            segment_free(segment_of(sysv_at(table, index)));
    }
    sysv_table_destroy(table);
}

static int report_segment(struct task *task, const struct segment *segment, bool checks_access, guest_addr to)
{
    struct shmid_ds report;

    int error = checks_access ? sysv_permit(task, &segment->object, R_OK) : 0;
    if (error)
        return error;
    memset(&report, 0, sizeof(report));
    report.shm_perm = sysv_describe(&segment->object);
    report.shm_segsz = segment->size;
    report.shm_atime = segment->attach_time;
    report.shm_dtime = segment->detach_time;
    report.shm_ctime = segment->object.change_time;
    report.shm_cpid = segment->creator_pid;
    report.shm_lpid = segment->last_pid;
    report.shm_nattch = segment->attachments;
    return copy_to_guest(task, to, &report, sizeof(report));
}

static int report_limits(struct task *task, guest_addr to)
{
    const struct shminfo limits = { .shmmax = SHM_MAX_BYTES,
                                    .shmmin = 1,
                                    .shmmni = SHM_MAX_SEGMENTS,
                                    .shmseg = SHM_MAX_SEGMENTS,
                                    .shmall = SHM_MAX_BYTES };
    return copy_to_guest(task, to, &limits, sizeof(limits));
}

static int report_use(struct task *task, guest_addr to)
{
    const struct sysv_table *table = table_of(task->kernel);
    struct shm_info use;

    memset(&use, 0, sizeof(use));
    use.used_ids = table->count;
    for (int index = 0; index < table->slot_count; index++) {
        const struct segment *segment = segment_of(sysv_at(table, index));
        use.shm_tot += segment ? segment->memory.size / PAGE_BYTES : 0;
        use.shm_rss += segment ? memory_file_allocated_bytes(&segment->memory) / PAGE_BYTES : 0;
    }
    return copy_to_guest(task, to, &use, sizeof(use));
}

static int control_segment(struct task *task, struct segment *segment, int command, guest_addr buffer)
{
    struct sysv_object *object = &segment->object;
    struct shmid_ds wanted;

    switch (command) {
    case IPC_STAT:
        return report_segment(task, segment, true, buffer);
    case IPC_SET:
        return copy_from_guest(task, &wanted, buffer, sizeof(wanted)) ?: sysv_set(task, object, &wanted.shm_perm);
    case IPC_RMID:
        if (!sysv_may_control(task, object, CAP_SYS_ADMIN))
            return -EPERM;
        object->mode |= SHM_DEST;
        sysv_forget_key(table_of(task->kernel), object);
        free_if_abandoned(segment);
        return 0;
    case SHM_LOCK:
    case SHM_UNLOCK:
        if (!sysv_may_control(task, object, CAP_IPC_LOCK))
            return -EPERM;
        object->mode = command == SHM_LOCK ? object->mode | SHM_LOCKED : object->mode & ~SHM_LOCKED;
        return 0;
    default:
        return -EINVAL;
    }
}

int shm_control(struct task *task, int id, int command, guest_addr buffer)
{
    const struct sysv_table *table = table_of(task->kernel);
    bool is_by_index = command == SHM_STAT || command == SHM_STAT_ANY;

    if (id < 0)
        return -EINVAL;
    if (command == IPC_INFO)
        return report_limits(task, buffer) ?: sysv_highest_index(table);
    if (command == SHM_INFO)
        return report_use(task, buffer) ?: sysv_highest_index(table);
    struct segment *segment = segment_of(is_by_index ? sysv_at(table, id % SYSV_MAX_OBJECTS) : sysv_find(table, id));
    if (!segment)
        return -EINVAL;
    if (is_by_index)
        return report_segment(task, segment, command == SHM_STAT, buffer) ?: segment->object.id;
    return control_segment(task, segment, command, buffer);
}
