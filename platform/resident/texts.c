/*
 * Which sites are redirected, and when. A site is learnt when it traps, once for each file. A process that maps the
 * file later has all of them patched before it runs any, and one that is running catches up when that would pay.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "platform/x86_64/abi.h"

/* Each is about what the work costs, in traps: the first desk and plans of a sandbox, and a stop to patch in. */
#define TRAPS_TO_BEGIN 48
#define TRAPS_TO_CATCH_UP 8

#define MOST_CODE_FILES 64

bool resident_has_begun(const struct platform *platform)
{
    return platform->resident.avoidable_traps >= TRAPS_TO_BEGIN;
}

static bool is_same_code(const struct code_file *file, const struct stat *version, const struct platform_text *text)
{
    return file->version.st_dev == version->st_dev && file->version.st_ino == version->st_ino &&
           file->version.st_size == version->st_size &&
           !memcmp(&file->version.st_ctim, &version->st_ctim, sizeof version->st_ctim) &&
           file->offset == text->offset && file->size == text->size;
}

/* When there are too many, the one that has been unused for longest gives up its place. */
static struct code_file *new_code_file(struct resident_platform *resident)
{
    struct code_file *file = resident->code_file_count < MOST_CODE_FILES ? NEW(struct code_file) : NULL;

    resident->code_file_count += file != NULL;
    list_for_each(old, &resident->code_files, struct code_file, link) {
        if (!file && !old->users)
            file = old;
    }
    return file;
}

static struct code_file *get_code_file(struct resident_platform *resident, const struct platform_text *text)
{
    struct code_file *file = NULL;
    struct stat version;

    if (host_fstat(text->host_fd, &version) < 0)
        return NULL;
    list_for_each(known, &resident->code_files, struct code_file, link) {
        if (is_same_code(known, &version, text))
            file = known;
    }
    if (!file && (file = new_code_file(resident))) {
        file->version = version;
        file->offset = text->offset;
        file->size = text->size;
        file->count = file->planned = 0;
    }
    if (!file)
        return NULL;
    list_move_to_end(&resident->code_files, &file->link);
    if (!file->users && (file->fd = fcntl(text->host_fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return NULL;
    file->users++;
    return file;
}

void texts_release(struct space *space)
{
    for (struct text *text = space->resident.texts; text < space->resident.texts + MOST_TEXTS; text++) {
        if (text->file && --text->file->users == 0)
            close(text->file->fd);
    }
}

void code_files_free(struct platform *platform)
{
    list_for_each_safe(file, &platform->resident.code_files, struct code_file, link)
        mem_free(file);
}

/* From the file, and never from a guest's memory: the plans go into other processes. */
static void plan_new_sites(struct code_file *file)
{
    uint8_t code[2 * SITE_REACH];

    for (; file->planned < file->count; file->planned++) {
        struct site *site = &file->sites[file->planned];
        uint32_t start = site->offset - MIN(site->offset, SITE_REACH);
        long size = pread(file->fd, code, MIN(sizeof code, file->size - start), (off_t)(file->offset + start));
        if (size > 0)
            site_plan(site, code, start, size, file->sites, file->planned);
    }
}

static bool is_within_reach(uint64_t trampolines, const struct platform_text *text)
{
    return text->size < GIB / 2 && text->start.value - trampolines + GIB < 2 * GIB;
}

/* The last place is a program's, which brings its own trampolines. */
static struct text *free_place(struct space *space, enum text_kind kind)
{
    struct text *texts = space->resident.texts;

    for (size_t i = kind == TEXT_OF_PROGRAM ? NEAR_TEXTS : 0; i < (kind == TEXT_OF_PROGRAM ? MOST_TEXTS : NEAR_TEXTS);
         i++) {
        if (!texts[i].file)
            return &texts[i];
    }
    return NULL;
}

void platform_note_text(struct platform_thread *thread, const struct platform_text *mapped)
{
    struct platform *platform = thread->platform;
    struct space *space = thread->process->space;
    struct text *text = platform->config.fast_path ? free_place(space, mapped->kind) : NULL;

    bool is_program = mapped->kind == TEXT_OF_PROGRAM;

    if (!text || thread->resident.is_debugged ||
        (is_program && mapped->start.value + mapped->size > PATCHED_PROGRAMS_END))
        return;
    uint64_t near = platform_image(thread)->stub_end.value + TRAMPOLINES_OFFSET;
    uint64_t trampolines =
        is_program ? mapped->trampolines.value : near + (text - space->resident.texts) * TRAMPOLINES_BYTES;
    struct code_file *file = is_within_reach(trampolines, mapped) ? get_code_file(&platform->resident, mapped) : NULL;
    if (!file)
        return;
    *text = (struct text){ file,
                           mapped->kind,
                           mapped->start.value,
                           trampolines,
                           .has_trampolines = is_program,
                           .has_unwind_tables = mapped->has_unwind_tables };
    if (!resident_has_begun(platform) || !file->count || thread->continues || platform->resident.cannot_write_code ||
        thread->process->unexited > 1 || !desk_attach(thread))
        return;
    plan_new_sites(file);
    patch_fresh_text(thread, text);
}

static struct text *text_at(struct space *space, uint64_t address)
{
    for (struct text *text = space->resident.texts; text < space->resident.texts + MOST_TEXTS; text++) {
        if (text->file && address - text->start < text->file->size)
            return text;
    }
    return NULL;
}

bool platform_called_by_loader(const struct platform_thread *thread)
{
    const struct text *text = text_at(thread->process->space, thread->resident.caller);

    return text && text->kind == TEXT_OF_LOADER;
}

void texts_note_trap(struct platform_thread *thread, const struct platform_trap *trap)
{
    struct platform *platform = thread->platform;
    struct space *space = thread->process->space;
    struct text *text = text_at(space, trap->instruction - SYSCALL_INSTRUCTION_BYTES);
    unsigned index = 0;

    if (!text || text->is_restored || (size_t)trap->number >= DESK_CALLS ||
        platform->config.ways[trap->number] == WAY_AT_SITE ||
        (trap->number == SYS_rt_sigreturn && !text->has_unwind_tables))
        return;
    struct code_file *file = text->file;
    uint32_t offset = (uint32_t)(trap->instruction - SYSCALL_INSTRUCTION_BYTES - text->start);
    while (index < file->count && file->sites[index].offset != offset)
        index++;
    if (index == file->count && file->count < MOST_SITES)
        file->sites[file->count++] = (struct site){ offset };
    if (index < text->applied || index == MOST_SITES)
        return;
    space->resident.avoidable_traps++;
    platform->resident.avoidable_traps += !resident_has_begun(platform);
}

static bool lags(const struct text *text)
{
    return text->file && !text->is_restored && text->applied < text->file->count;
}

static bool map_trampolines(struct platform_thread *thread, struct text *text)
{
    const uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    struct platform_op op = { SYS_mmap,
                              { text->trampolines, TRAMPOLINES_BYTES, PROT_READ | PROT_EXEC, flags, UINT64_MAX } };

    if (!text->has_trampolines && platform_batch(thread, &op, 1) == 0)
        text->has_trampolines = true;
    return text->has_trampolines;
}

void texts_catch_up(struct platform_thread *thread)
{
    struct space *space = thread->process->space;
    struct text *texts = space->resident.texts;

    if (space->resident.avoidable_traps < TRAPS_TO_CATCH_UP || !resident_has_begun(thread->platform) ||
        thread->continues)
        return;
    space->resident.avoidable_traps = 0;
    for (struct text *text = texts; text < texts + MOST_TEXTS; text++) {
        if (!lags(text) || !desk_attach(thread) || !map_trampolines(thread, text))
            continue;
        /* While a fork holds the turn, its child could get a patch without the record of it. */
        if (!thread_stop(thread) || space->turn.held || text->is_restored)
            return;
        plan_new_sites(text->file);
        patch_running_text(thread, text);
    }
}

/* What its children have learnt is worth having before the parent makes the next. */
void texts_note_fork(struct space *parent, struct space *child, struct platform *platform)
{
    for (size_t i = 0; i < MOST_TEXTS; i++) {
        struct text *text = &parent->resident.texts[i];
        if (lags(text))
            parent->resident.avoidable_traps += text->file->count - text->applied;
        if (text->file && child != parent) {
            text->file->users++;
            child->resident.texts[i] = *text;
        }
    }
}

bool texts_are_patched(const struct space *space)
{
    for (size_t i = 0; i < MOST_TEXTS; i++) {
        if (space->resident.texts[i].applied)
            return true;
    }
    return false;
}

void platform_restore_text(struct platform_thread *thread, guest_addr start, uint64_t size)
{
    struct space *space = thread->process->space;

    for (struct text *text = space->resident.texts; text < space->resident.texts + MOST_TEXTS; text++) {
        if (!text->file || text->is_restored || start.value >= text->start + text->file->size ||
            (start.value < text->start && text->start - start.value >= size))
            continue;
        fiber_mutex_lock(thread->platform->loop, &space->turn);
        if (text->applied && thread_stop(thread))
            unpatch_text(thread, text);
        text->is_restored = true;
        fiber_mutex_unlock(&space->turn);
    }
}
