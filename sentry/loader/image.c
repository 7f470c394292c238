/*
 * Maps ELF files. A visit to the guest costs far more than the mappings do, so they are first written down as a plan,
 * in which each file's segments are relative to a reservation, and the guest then makes them all in one visit.
 */
#include "sentry/loader/image.h"

#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "base/host.h"
#include "policy/policy.h"
#include "sentry/loader/x86_64/abi.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/resident/resident.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"

#define STACK_SLACK (128 * KIB)
#define LARGEST_STACK GIB
#define NO_BASE 0
#define PRIVATE_ZEROS (MAP_PRIVATE | MAP_ANONYMOUS)

/* A plan is a buffer of struct platform_op. */
static size_t plan_length(const struct buffer *plan)
{
    return plan->size / sizeof(struct platform_op);
}

static struct platform_op *plan_op(const struct buffer *plan, size_t index)
{
    return (struct platform_op *)plan->data + index;
}

/* Returns the number by which later steps name this one's result as their base. */
static int plan_add(struct buffer *plan, struct platform_op op)
{
    buffer_append(plan, &op, sizeof(op));
    return (int)plan_length(plan);
}

static uint64_t plan_result(const struct buffer *plan, int step)
{
    return plan_op(plan, step - 1)->result;
}

static int plan_zeros(struct buffer *plan, int base, uint64_t address, uint64_t size, int protection, int flags)
{
    flags |= PRIVATE_ZEROS;
    return plan_add(plan, (struct platform_op){ SYS_mmap, { address, size, protection, flags, -1, 0 }, .base = base });
}

/* Makes the steps from `first` on fit to be a batch of their own. */
static void rebase_steps(struct buffer *plan, size_t first, size_t count)
{
    for (struct platform_op *op = plan_op(plan, first); count > 0; op++, count--) {
        if (op->base > (int)first) {
            op->base -= (int)first;
        } else if (op->base != NO_BASE) {
            op->args[0] += plan_result(plan, op->base);
            op->base = NO_BASE;
        }
    }
}

static int plan_run(struct buffer *plan, struct task *task)
{
    if (plan->failed)
        return -ENOMEM;
    for (size_t first = 0; first < plan_length(plan); first += PLATFORM_BATCH_MAX) {
        size_t count = MIN(plan_length(plan) - first, PLATFORM_BATCH_MAX);
        rebase_steps(plan, first, count);
        int error = platform_batch(task->thread, plan_op(plan, first), count);
        if (error)
            return error;
    }
    return 0;
}

static int segment_protection(const Elf64_Phdr *segment)
{
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static uint64_t file_part_end(const Elf64_Phdr *segment)
{
    return ALIGN_UP(segment->p_vaddr + segment->p_filesz, PAGE_BYTES);
}

/* Whether `next` lies in memory as it does in the file, seen from the segment before it. */
static bool continues(const Elf64_Phdr *segment, const Elf64_Phdr *next)
{
    return elf_segment_is_loaded(segment) && elf_segment_is_loaded(next) && segment->p_filesz == segment->p_memsz &&
           next->p_filesz > 0 && next->p_vaddr >= segment->p_vaddr + segment->p_memsz &&
           next->p_vaddr - next->p_offset == segment->p_vaddr - segment->p_offset;
}

struct source {
    int host_fd;
    uint64_t token;
};

/* Each mapping of a file has to be let through by the sentry, so one serves a whole run of segments. */
static void plan_file_part(struct buffer *plan, int base, const struct elf_image *image, size_t index,
                           const struct source *source)
{
    const Elf64_Phdr *segment = &image->segments[index], *last = segment;
    uint64_t start = ALIGN_DOWN(segment->p_vaddr, PAGE_BYTES);
    struct platform_op op = { SYS_mprotect,
                              { start - image->first_page, 0, segment_protection(segment) },
                              .base = base };

    if (index == 0 || !continues(segment - 1, segment)) {
        while (last + 1 < image->segments + image->header.e_phnum && continues(last, last + 1))
            last++;
        op.number = SYS_mmap;
        op.args[3] = MAP_PRIVATE | MAP_FIXED;
        op.args[4] = source->host_fd;
        op.token = source->token;
        op.args[5] = ALIGN_DOWN(segment->p_offset, PAGE_BYTES);
    }
    op.args[1] = file_part_end(last) - start;
    plan_add(plan, op);
}

static void plan_segments(struct buffer *plan, int base, const struct elf_image *image, const struct source *source)
{
    uint64_t origin = image->first_page, covered = origin;

    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (!elf_segment_is_loaded(segment))
            continue;
        uint64_t start = ALIGN_DOWN(segment->p_vaddr, PAGE_BYTES);
        uint64_t zeros = segment->p_filesz > 0 ? file_part_end(segment) : start;
        uint64_t end = ALIGN_UP(segment->p_vaddr + segment->p_memsz, PAGE_BYTES);

        if (start > covered)
            plan_add(plan, (struct platform_op){ SYS_munmap, { covered - origin, start - covered }, .base = base });
        if (zeros > start)
            plan_file_part(plan, base, image, i, source);
        if (end > zeros)
            plan_zeros(plan, base, zeros - origin, end - zeros, segment_protection(segment), MAP_FIXED);
        covered = MAX(covered, end);
    }
}

/* `hint` is where a position-independent file should go, or 0 for anywhere. Returns the reservation's step. */
static int plan_file(struct buffer *plan, struct task *task, const struct elf_image *image, uint64_t hint)
{
    struct file *file = image->file;
    int host_fd = file->ops->map_source ? file->ops->map_source(task, file, false) : -ENOEXEC;
    if (host_fd < 0)
        return host_fd;
    const struct mapping_name *name = mapping_name_record_file(task, file, host_fd);
    const struct source source = { host_fd, name ? name->token : 0 };
    resident_note_program(task, file, host_fd, source.token);

    bool is_fixed = image->header.e_type == ET_EXEC;
    int base = plan_zeros(plan, NO_BASE, is_fixed ? image->first_page : hint, image->end_page - image->first_page,
                          PROT_NONE, MAP_NORESERVE | (is_fixed ? MAP_FIXED_NOREPLACE : 0));
    plan_segments(plan, base, image, &source);
    return base;
}

/* A dynamic program leaves its calls to the C library, unless it is written in Go. */
static bool makes_own_calls(const struct task *task, const struct elf_image *program)
{
    return task->kernel->policy->fast_path && (!program->interpreter || program->is_go);
}

/* Nobody expects to have the addresses after a program, where Linux would put its heap. */
static uint64_t trampolines_offset(const struct elf_image *program)
{
    return program->end_page - program->first_page + PAGE_BYTES;
}

static void note_text(struct task *task, const struct elf_image *image, uint64_t bias, enum text_kind kind)
{
    const Elf64_Phdr *code = NULL;

    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->header.e_phnum; segment++) {
        if (elf_segment_is_loaded(segment) && segment_protection(segment) == (PROT_READ | PROT_EXEC) &&
            (!code || segment->p_filesz > code->p_filesz))
            code = segment;
    }
    if (!code)
        return;
    uint64_t start = ALIGN_DOWN(code->p_vaddr, PAGE_BYTES);
    const struct platform_text text = {
        kind,
        GUEST_ADDR(bias + start),
        GUEST_ADDR(bias + image->first_page + trampolines_offset(image)),
        file_part_end(code) - start,
        ALIGN_DOWN(code->p_offset, PAGE_BYTES),
        image->file->ops->map_source(task, image->file, false),
        image->is_go,
    };
    platform_note_text(task->thread, &text);
}

/* The page on which a segment's file part ends shows the file's next bytes where its zeroed part should begin. */
static int zero_page_tails(struct task *task, const struct elf_image *image, uint64_t bias)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (!elf_segment_is_loaded(segment) || !(segment->p_flags & PF_W) || segment->p_filesz == 0 ||
            segment->p_filesz == segment->p_memsz)
            continue;
        uint64_t tail = bias + segment->p_vaddr + segment->p_filesz;
        int error = zero_guest(task, GUEST_ADDR(tail), ALIGN_UP(tail, PAGE_BYTES) - tail);
        if (error)
            return error;
    }
    return 0;
}

static void describe_program(const struct elf_image *image, uint64_t bias, struct mm_layout *layout)
{
    layout->code_start = UINT64_MAX;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (!elf_segment_is_loaded(segment))
            continue;
        uint64_t start = bias + segment->p_vaddr;
        if (segment->p_flags & PF_X) {
            layout->code_start = MIN(layout->code_start, start);
            layout->code_end = MAX(layout->code_end, start + segment->p_filesz);
        }
        layout->data_start = MAX(layout->data_start, start);
        layout->data_end = MAX(layout->data_end, start + segment->p_filesz);
    }
}

/* The stack is mapped whole, since the sentry's writes to a guest do not make one grow. Untouched pages are free. */
static uint64_t stack_size(const struct task *task, size_t content)
{
    uint64_t size = MIN(task_rlimit(task, RLIMIT_STACK), LARGEST_STACK);
    size = MIN(size, task_rlimit(task, RLIMIT_AS) / 8);
    return ALIGN_UP(MAX(size, content + STACK_SLACK), PAGE_BYTES);
}

/* At random, but never where the stub's stack would be in the way of its growth. */
static uint64_t stack_top(const struct task *task, uint64_t chance)
{
    uint64_t top = ABI_STACK_TOP - chance % ABI_STACK_RANGE;
    uint64_t other = platform_image(task->thread)->stub_stack.value;

    if (other > top - 2 * LARGEST_STACK && other < top + LARGEST_STACK)
        top = ABI_STACK_TOP - (chance + ABI_STACK_RANGE / 2) % ABI_STACK_RANGE;
    return ALIGN_DOWN(top, PAGE_BYTES);
}

int image_map(struct task *task, const struct elf_image *program, const struct elf_image *interpreter,
              size_t stack_content, struct image_biases *biases, struct mm_layout *layout)
{
    AUTO_BUFFER struct buffer plan = { 0 };
    uint64_t chance[2] = { 0 };

    if (!(task->personality & ADDR_NO_RANDOMIZE))
        host_random(chance, sizeof(chance));
    uint64_t place = makes_own_calls(task, program) ? ABI_LOW_PROGRAM_BASE + chance[0] % ABI_LOW_PROGRAM_RANGE
                                                    : ABI_PROGRAM_BASE + chance[0] % ABI_PROGRAM_RANGE;
    uint64_t hint = ALIGN_DOWN(place, program->alignment);
    int program_step = plan_file(&plan, task, program, hint + program->first_page % program->alignment);
    if (program_step < 0)
        return program_step;
    int trampolines_step = makes_own_calls(task, program) ? plan_zeros(&plan, program_step, trampolines_offset(program),
                                                                       TRAMPOLINES_BYTES, PROT_READ | PROT_EXEC, 0)
                                                          : 0;

    int interpreter_step = interpreter ? plan_file(&plan, task, interpreter, 0) : 0;
    if (interpreter_step < 0)
        return interpreter_step;

    uint64_t size = stack_size(task, stack_content);
    uint64_t top = stack_top(task, chance[1]);
    int protection = PROT_READ | PROT_WRITE | (program->wants_executable_stack ? PROT_EXEC : 0);
    int stack_step =
        plan_zeros(&plan, NO_BASE, top - size, size, protection, MAP_GROWSDOWN | MAP_STACK | MAP_NORESERVE);

    int error = plan_run(&plan, task);
    if (error)
        return error;
    layout->stack_start = plan_result(&plan, stack_step);
    layout->stack_end = layout->stack_start + size;
    biases->program = plan_result(&plan, program_step) - program->first_page;
    biases->interpreter = interpreter ? plan_result(&plan, interpreter_step) - interpreter->first_page : 0;
    describe_program(program, biases->program, layout);

    if (trampolines_step &&
        plan_result(&plan, trampolines_step) == plan_result(&plan, program_step) + trampolines_offset(program))
        note_text(task, program, biases->program, TEXT_OF_PROGRAM);
    if (interpreter)
        note_text(task, interpreter, biases->interpreter, TEXT_OF_LOADER);
    error = zero_page_tails(task, program, biases->program);
    return error || !interpreter ? error : zero_page_tails(task, interpreter, biases->interpreter);
}
