/* Lays the new stack out in the sentry, in Linux's order, and copies it to the guest in one piece. */
#include "sentry/loader/stack.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/loader/x86_64/abi.h"
#include "sentry/task/task.h"

#define RANDOM_BYTES 16
#define CLOCK_TICKS_PER_SECOND 100

/* Filled from the top down. */
struct stack {
    char *bytes;
    uint64_t bottom; /* the guest address of `bytes` */
    uint64_t pointer;
};

static char *stack_at(const struct stack *stack, uint64_t address)
{
    return stack->bytes + (address - stack->bottom);
}

static uint64_t push(struct stack *stack, const void *bytes, size_t size)
{
    stack->pointer -= size;
    memcpy(stack_at(stack, stack->pointer), bytes, size);
    return stack->pointer;
}

static size_t table_words(const struct exec_arguments *arguments, size_t auxv_words)
{
    return 1 + (arguments->argv.count + 1) + (arguments->envp.count + 1) + auxv_words;
}

size_t stack_content_size(const struct stack_content *content)
{
    const struct exec_arguments *arguments = content->arguments;
    size_t strings = arguments->argv.text.size + arguments->envp.text.size + strlen(content->path) + 1;
    size_t small_parts = sizeof(uint64_t) + sizeof(ABI_PLATFORM_NAME) + RANDOM_BYTES + 2 * ABI_STACK_ALIGNMENT;

    return ALIGN_UP(strings + small_parts + table_words(arguments, MM_AUXV_WORDS) * sizeof(uint64_t),
                    ABI_STACK_ALIGNMENT);
}

/* Pushes the bytes that only the auxiliary vector points to, and keeps the vector in the task's mm. */
static void build_auxv(struct stack *stack, struct task *task, const struct stack_content *content, uint64_t path)
{
    const struct platform_image *host = platform_image(task->thread);
    const struct elf_image *program = content->program;
    char random[RANDOM_BYTES];

    host_random(random, sizeof(random));
    stack->pointer = ALIGN_DOWN(stack->pointer, ABI_STACK_ALIGNMENT);
    uint64_t platform_name = push(stack, ABI_PLATFORM_NAME, sizeof(ABI_PLATFORM_NAME));
    uint64_t random_address = push(stack, random, sizeof(random));

    const uint64_t auxv[][2] = {
        { host->vdso.value ? AT_SYSINFO_EHDR : AT_IGNORE, host->vdso.value },
        { host->min_signal_stack ? AT_MINSIGSTKSZ : AT_IGNORE, host->min_signal_stack },
        { AT_HWCAP, host->hwcap },
        { AT_PAGESZ, PAGE_BYTES },
        { AT_CLKTCK, CLOCK_TICKS_PER_SECOND },
        { AT_PHDR, content->biases.program + program->segment_table },
        { AT_PHENT, sizeof(Elf64_Phdr) },
        { AT_PHNUM, program->header.e_phnum },
        { AT_BASE, content->biases.interpreter },
        { AT_FLAGS, 0 },
        { AT_ENTRY, content->biases.program + program->header.e_entry },
        { AT_UID, task->cred->uid.real },
        { AT_EUID, task->cred->uid.effective },
        { AT_GID, task->cred->gid.real },
        { AT_EGID, task->cred->gid.effective },
        { AT_SECURE, content->is_secure },
        { AT_RANDOM, random_address },
        { AT_HWCAP2, host->hwcap2 },
        { AT_EXECFN, path },
        { AT_PLATFORM, platform_name },
        { AT_NULL, 0 },
    };
    _Static_assert(sizeof(auxv) <= sizeof(task->mm->auxv), "the auxiliary vector outgrew struct mm");
    memcpy(task->mm->auxv, auxv, sizeof(auxv));
    task->mm->auxv_words = sizeof(auxv) / sizeof(uint64_t);
}

/* Writes a pointer to each string, which lie from `address` on, and a NULL. Returns the place after that. */
static uint64_t *write_pointers(uint64_t *word, const struct string_list *list, uint64_t address)
{
    for (size_t offset = 0; offset < list->text.size; offset += strlen(list->text.data + offset) + 1)
        *word++ = address + offset;
    *word++ = 0;
    return word;
}

int stack_write(struct task *task, const struct stack_content *content)
{
    const struct exec_arguments *arguments = content->arguments;
    struct mm *mm = task->mm;
    struct mm_layout *layout = &mm->layout;
    size_t size = stack_content_size(content);

    AUTO_FREE char *bytes = mem_alloc(size);
    if (!bytes)
        return -ENOMEM;
    struct stack stack = { bytes, layout->stack_end - size, layout->stack_end - sizeof(uint64_t) };

    uint64_t path = push(&stack, content->path, strlen(content->path) + 1);
    layout->environment_end = path;
    layout->environment_start = push(&stack, buffer_text(&arguments->envp.text), arguments->envp.text.size);
    layout->arguments_end = layout->environment_start;
    layout->arguments_start = push(&stack, buffer_text(&arguments->argv.text), arguments->argv.text.size);
    build_auxv(&stack, task, content, path);

    size_t table_size = table_words(arguments, mm->auxv_words) * sizeof(uint64_t);
    uint64_t start = ALIGN_DOWN(stack.pointer - table_size, ABI_STACK_ALIGNMENT);
    uint64_t *word = (uint64_t *)stack_at(&stack, start);
    *word++ = arguments->argv.count;
    word = write_pointers(word, &arguments->argv, layout->arguments_start);
    word = write_pointers(word, &arguments->envp, layout->environment_start);
    memcpy(word, mm->auxv, mm->auxv_words * sizeof(uint64_t));

    layout->first_stack_pointer = start;
    return copy_to_guest(task, GUEST_ADDR(start), stack_at(&stack, start), layout->stack_end - start);
}
