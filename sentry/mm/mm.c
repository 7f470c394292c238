/* The life of an address space's record, and of the sandbox's memory state. */
#include "sentry/mm/mm.h"

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/shadow.h"
#include "sentry/mm/shm.h"
#include "sentry/mm/state.h"
#include "sentry/vfs/file.h"

int mm_init(struct kernel *kernel, struct error *error)
{
    kernel->mm = NEW(struct mm_state);
    return kernel->mm ? 0 : error_set(error, "out of memory");
}

void mm_destroy(struct kernel *kernel)
{
    shm_destroy_all(kernel);
    shadows_clear(kernel);
    mapping_names_clear(kernel);
    mem_free(kernel->mm->bounce);
    mem_free(TAKE(kernel->mm));
}

struct mm *mm_new(void)
{
    struct mm *mm = NEW(struct mm);
    if (mm)
        mm->references = 1;
    return mm;
}

struct mm *mm_copy(const struct mm *mm)
{
    struct mm *copy = mem_copy(mm, sizeof(*mm));
    if (!copy)
        return NULL;
    copy->references = 1;
    copy->executable = NULL;
    list_init(&copy->shm_attachments);
    if (shared_files_copy(&copy->shared_files, &mm->shared_files) < 0 ||
        (mm->executable && mm_set_executable(copy, mm->executable) < 0) || shm_copy_attachments(copy, mm) < 0) {
        mm_put(copy);
        return NULL;
    }
    return copy;
}

struct mm *mm_share(struct mm *mm)
{
    mm->references++;
    return mm;
}

static void release_executable(struct mm *mm)
{
    if (!mm->executable)
        return;
    inode_allow_writes(mm->executable->inode);
    file_put(TAKE(mm->executable));
}

void mm_put(struct mm *mm)
{
    if (!mm || --mm->references > 0)
        return;
    shm_drop_attachments(mm);
    shared_files_destroy(&mm->shared_files);
    release_executable(mm);
    mem_free(mm);
}

int mm_set_executable(struct mm *mm, struct file *file)
{
    int error = inode_deny_writes(file->inode);
    if (error)
        return error;
    file_get(file);
    release_executable(mm);
    mm->executable = file;
    return 0;
}
