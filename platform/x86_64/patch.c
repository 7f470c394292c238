/* Writing the jumps and trampolines that site.h describes into a guest, and taking a thread back out of them. */
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "base/buffer.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

enum {
    OP_BREAKPOINT = 0xcc,
    OP_JUMP = 0xe9,
    OP_SHORT_JUMP = 0xeb,
    SHORT_JUMP_BYTES = 2,
    TRAMPOLINE_BYTES = 48,
    /* Before the first lies a jump to the resident that reaches anywhere. */
    GATE_BYTES = 16,
};

/* After the moved instructions. */
struct __attribute__((packed)) trampoline_end {
    uint8_t load_site[3]; /* lea site(%rip), %r11 */
    int32_t site;
    uint8_t jump;
    int32_t gate;
};

_Static_assert(SITE_MOST_MOVED + sizeof(struct trampoline_end) <= TRAMPOLINE_BYTES &&
                   GATE_BYTES + MOST_SITES * TRAMPOLINE_BYTES <= TRAMPOLINES_BYTES,
               "there is room for each");

struct edit {
    uint64_t address, size;
    uint8_t bytes[TRAMPOLINE_BYTES];
};

/* In the order in which they are safe to make. `padding` may be empty. */
struct patch {
    struct edit trampoline, padding, jump;
};

static uint64_t trampoline_address(const struct text *text, unsigned index)
{
    return text->trampolines + GATE_BYTES + (uint64_t)index * TRAMPOLINE_BYTES;
}

static struct edit gate_of(const struct space *space, const struct text *text)
{
    struct edit gate = { text->trampolines, GATE_BYTES, "\xff\x25" }; /* jmp *0(%rip) */
    uint64_t entry = space->stub + STUB_ENTRY;

    memcpy(gate.bytes + 6, &entry, sizeof entry);
    return gate;
}

static struct edit jump_between(uint64_t from, uint64_t to, size_t size)
{
    struct edit jump = { from, size, { size == SHORT_JUMP_BYTES ? OP_SHORT_JUMP : OP_JUMP } };
    int32_t distance = (int32_t)(to - (from + size));

    memcpy(jump.bytes + 1, &distance, size - 1);
    return jump;
}

/* Returns false if the site is not to be patched. */
static bool make_patch(const struct text *text, unsigned index, struct patch *patch)
{
    const struct site *site = &text->file->sites[index];
    uint64_t call = text->start + site->offset, origin = call - site->moved, padding = call + site->padding;
    uint64_t address = trampoline_address(text, index), end = address + site->moved;
    const struct trampoline_end ending = {
        { 0x4c, 0x8d, 0x1d },
        (int32_t)(call - (end + offsetof(struct trampoline_end, jump))),
        OP_JUMP,
        (int32_t)(text->trampolines - (end + sizeof ending)),
    };
    int32_t displacement = 0;

    *patch = (struct patch){ .trampoline = { address, TRAMPOLINE_BYTES } };
    memcpy(mempcpy(patch->trampoline.bytes, site->code, site->moved), &ending, sizeof ending);
    if (site->displacement_at) {
        memcpy(&displacement, site->code + site->displacement_at, sizeof displacement);
        if (__builtin_add_overflow(displacement, (int64_t)(origin - address), &displacement))
            return false;
        memcpy(patch->trampoline.bytes + site->displacement_at, &displacement, sizeof displacement);
    }
    if (site->padding)
        patch->padding = jump_between(padding, address, SITE_JUMP_BYTES);
    patch->jump = site->padding ? jump_between(origin, padding, SHORT_JUMP_BYTES)
                                : jump_between(origin, address, SITE_JUMP_BYTES);
    return site->moved > 0;
}

static void list_edit(struct buffer *list, const struct edit *edit)
{
    if (edit->size)
        buffer_append(list, edit, offsetof(struct edit, bytes) + edit->size);
}

void patch_fresh_text(struct platform_thread *thread, struct text *text)
{
    const uint64_t any = PROT_READ | PROT_WRITE | PROT_EXEC, code = PROT_READ | PROT_EXEC;
    const uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (text->has_trampolines ? MAP_FIXED : MAP_FIXED_NOREPLACE);
    const struct edit gate = gate_of(thread->process->space, text);
    AUTO_BUFFER struct buffer edits = { 0 };
    unsigned count = text->file->planned;
    struct patch patch;

    list_edit(&edits, &gate);
    for (unsigned i = 0; i < count; i++) {
        if (make_patch(text, i, &patch)) {
            list_edit(&edits, &patch.trampoline);
            list_edit(&edits, &patch.padding);
            list_edit(&edits, &patch.jump);
        }
    }
    struct platform_op ops[] = {
        { SYS_mmap, { text->trampolines, TRAMPOLINES_BYTES, any, flags, UINT64_MAX } },
        { SYS_mprotect, { text->start, text->file->size, any } },
        { STUB_STEP_EDITS, { (uintptr_t)edits.data, edits.size } },
        { SYS_mprotect, { text->start, text->file->size, code } },
        { SYS_mprotect, { text->trampolines, TRAMPOLINES_BYTES, code } },
    };
    int result = edits.failed ? -ENOMEM : platform_batch(thread, ops, ARRAY_SIZE(ops));
    thread->platform->resident.cannot_write_code |= result == -EACCES || result == -EPERM;
    text->has_trampolines |= ops[0].result == text->trampolines;
    text->applied = result == 0 ? count : 0;
}

static bool poke(struct platform_thread *thread, uint64_t address, uint64_t word)
{
    return host_ptrace(PTRACE_POKEDATA, thread, address, word) == 0;
}

static bool write_unused(struct platform_thread *thread, const struct edit *edit)
{
    for (size_t done = 0; done < edit->size; done += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, edit->bytes + done, sizeof word);
        if (!poke(thread, edit->address + done, word))
            return false;
    }
    return true;
}

static bool holds(struct platform_thread *thread, uint64_t address, const void *expected, size_t size)
{
    uint8_t found[SITE_MOST_MOVED];

    return guest_get(thread, found, address, size) == 0 && !memcmp(found, expected, size);
}

/* A sibling may be running the instruction, so a breakpoint stands in its first byte while the rest changes. */
static bool replace(struct platform_thread *thread, uint64_t address, const void *bytes, size_t size)
{
    bool is_alone = thread->process->unexited == 1 && thread->process->space->references == 1;
    uint64_t old, changed;

    if (guest_get(thread, &old, address, sizeof old) < 0)
        return false;
    changed = old;
    memcpy(&changed, bytes, size);
    return (is_alone || (poke(thread, address, (old & ~0xffUL) | OP_BREAKPOINT) &&
                         poke(thread, address, (changed & ~0xffUL) | OP_BREAKPOINT))) &&
           poke(thread, address, changed);
}

/* The guest may have changed its code, or mapped something else there. */
static bool is_original(struct platform_thread *thread, const struct site *site, const struct patch *patch)
{
    return holds(thread, patch->jump.address, site->code, site->moved) &&
           (!site->padding || holds(thread, patch->padding.address, site->padding_code, SITE_JUMP_BYTES));
}

void patch_running_text(struct platform_thread *thread, struct text *text)
{
    const struct edit gate = gate_of(thread->process->space, text);
    struct patch patch;

    if (text->applied == 0 && !write_unused(thread, &gate))
        return;
    for (; text->applied < text->file->planned; text->applied++) {
        const struct site *site = &text->file->sites[text->applied];
        if (!make_patch(text, text->applied, &patch) || !is_original(thread, site, &patch))
            continue;
        patch.trampoline.size = site->moved + sizeof(struct trampoline_end);
        if (write_unused(thread, &patch.trampoline) &&
            (!site->padding || replace(thread, patch.padding.address, patch.padding.bytes, patch.padding.size)))
            replace(thread, patch.jump.address, patch.jump.bytes, patch.jump.size);
    }
}

/* The padding and the trampolines stay, for siblings that are on their way through. */
void unpatch_text(struct platform_thread *thread, struct text *text)
{
    struct patch patch;

    for (unsigned i = 0; i < text->applied; i++) {
        if (make_patch(text, i, &patch) && holds(thread, patch.jump.address, patch.jump.bytes, patch.jump.size))
            replace(thread, patch.jump.address, text->file->sites[i].code, patch.jump.size);
    }
}

/* The address in the guest's own code that one in a trampoline or in padding stands for, or 0. */
static uint64_t original_address(const struct text *text, const struct user_regs_struct *regs)
{
    uint64_t in_area = regs->rip - text->trampolines;

    if (text->applied && in_area < GATE_BYTES)
        return regs->r11;
    if (in_area - GATE_BYTES < (uint64_t)text->applied * TRAMPOLINE_BYTES) {
        const struct site *site = &text->file->sites[(in_area - GATE_BYTES) / TRAMPOLINE_BYTES];
        return text->start + site->offset - site->moved + MIN((in_area - GATE_BYTES) % TRAMPOLINE_BYTES, site->moved);
    }
    for (unsigned i = 0; regs->rip - text->start < text->file->size && i < text->applied; i++) {
        const struct site *site = &text->file->sites[i];
        if (site->padding && regs->rip == text->start + site->offset + site->padding)
            return text->start + site->offset - site->moved;
    }
    return 0;
}

/* Whether the thread ran into the breakpoint of replace(), which has gone by now. */
static bool met_breakpoint(struct platform_thread *thread, const struct text *text, const struct platform_trap *trap)
{
    uint64_t address = thread->regs.rip - 1;

    if (trap->kind != TRAP_FAULT || trap->info.si_signo != SIGTRAP || trap->info.si_code != SI_KERNEL)
        return false;
    for (unsigned i = 0; i < text->applied; i++) {
        const struct site *site = &text->file->sites[i];
        if (site->moved && address == text->start + site->offset - site->moved)
            return !holds(thread, address, &(uint8_t){ OP_BREAKPOINT }, 1);
    }
    return false;
}

bool patch_unwind(struct platform_thread *thread, const struct platform_trap *trap)
{
    const struct text *texts = thread->process->space->resident.texts;

    for (const struct text *text = texts; text < texts + MOST_TEXTS; text++) {
        if (!text->file)
            continue;
        if (met_breakpoint(thread, text, trap)) {
            thread->regs.rip--;
            return true;
        }
        uint64_t original = original_address(text, &thread->regs);
        if (original) {
            thread->regs.rip = original;
            return false;
        }
    }
    return false;
}
