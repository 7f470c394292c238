#include "platform/x86_64/site.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "platform/resident.h"

#define WINDOW_BYTES (2 * SITE_REACH)
#define SHORT_JUMP_BYTES 2
#define FUNCTION_ALIGNMENT 16

#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
#define DECODE ZydisDecoderDecodeInstruction
#define DECODE_ARGUMENTS(decoder, ...) decoder, NULL, __VA_ARGS__
#else /* Zydis 3 */
#define DECODE ZydisDecoderDecodeBuffer
#define DECODE_ARGUMENTS(...) __VA_ARGS__
#define ZYDIS_STACK_WIDTH_64 ZYDIS_ADDRESS_WIDTH_64
#endif
#define NAME_OF(function) #function
#define FROM(library, function) ((__typeof__(function) *)dlsym(library, NAME_OF(function)))

/* Only the sentry needs the library, and linking it would slow the start of every process. */
static __typeof__(DECODE) *decode;
static ZydisDecoder decoder;

enum role {
    ROLE_UNKNOWN,
    ROLE_INVALID,
    ROLE_MOVABLE,
    ROLE_FIXED,
    ROLE_SYSCALL,
    ROLE_END, /* nothing runs on from it */
    ROLE_NO_OP,
    ROLE_BREAKPOINT,
};

struct instruction {
    uint8_t role, length, displacement_at;
    uint8_t sweeps; /* how many have met it */
};

struct window {
    const uint8_t *code;
    uint32_t start;
    size_t size, site;
    uint8_t sweeps;
    struct instruction at[WINDOW_BYTES];
};

bool platform_load_decoder(void)
{
    char name[32];

    snprintf(name, sizeof name, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_LAZY);
    if (library &&
        ZYAN_SUCCESS(FROM(library, ZydisDecoderInit)(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)))
        decode = FROM(library, DECODE);
    return decode != NULL;
}

static enum role role_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_SYSCALL:
        return decoded->mnemonic == ZYDIS_MNEMONIC_SYSCALL && decoded->length == 2 ? ROLE_SYSCALL : ROLE_FIXED;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return ROLE_END;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return ROLE_NO_OP;
    case ZYDIS_CATEGORY_INTERRUPT:
        return decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ? ROLE_BREAKPOINT : ROLE_FIXED;
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return ROLE_MOVABLE;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_LEA ? ROLE_MOVABLE : ROLE_FIXED;
    }
}

static struct instruction *instruction_at(struct window *window, size_t place)
{
    struct instruction *instruction = &window->at[place];
    ZydisDecodedInstruction decoded;

    if (instruction->role != ROLE_UNKNOWN)
        return instruction;
    instruction->role = ROLE_INVALID;
    if (!ZYAN_SUCCESS(decode(DECODE_ARGUMENTS(&decoder, window->code + place, window->size - place, &decoded))))
        return instruction;
    instruction->role = role_of(&decoded);
    instruction->length = decoded.length;
    if ((decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded.raw.modrm.mod == 0 && decoded.raw.modrm.rm == 5)
        instruction->displacement_at = decoded.raw.disp.offset;
    return instruction;
}

/* Where a sweep from `place` passes the site, or 0 if it meets no instruction on the way. */
static size_t sweep(struct window *window, size_t place, bool marks)
{
    while (place < window->site) {
        struct instruction *instruction = instruction_at(window, place);
        if (instruction->role == ROLE_INVALID)
            return 0;
        instruction->sweeps += marks;
        place += instruction->length;
    }
    return place;
}

/*
 * One of the first fifteen bytes begins an instruction, and sweeps from the others soon fall into step with its. What
 * all of them meet is therefore an instruction. Returns whether they all meet the site.
 */
static bool find_boundaries(struct window *window)
{
    size_t starts = window->start ? ZYDIS_MAX_INSTRUCTION_LENGTH : 1;

    for (size_t first = 0; first < MIN(starts, window->site); first++) {
        size_t end = sweep(window, first, false);
        if (end > window->site)
            return false;
        if (end && sweep(window, first, true))
            window->sweeps++;
    }
    return window->sweeps > 0 && instruction_at(window, window->site)->role == ROLE_SYSCALL;
}

static bool is_certain(const struct window *window, size_t place)
{
    return window->at[place].sweeps == window->sweeps;
}

/* The start of the instruction that ends at `place`, or `place` itself if that is uncertain. */
static size_t previous(const struct window *window, size_t place)
{
    for (size_t length = 1; length <= MIN(place, ZYDIS_MAX_INSTRUCTION_LENGTH); length++) {
        if (is_certain(window, place - length) && window->at[place - length].length == length)
            return place - length;
    }
    return place;
}

static bool is_taken(uint32_t offset, const struct site *others, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t distance = (int64_t)others[i].offset + others[i].padding - offset;
        if (others[i].padding && distance > -SITE_JUMP_BYTES && distance < SITE_JUMP_BYTES)
            return true;
    }
    return false;
}

/* A guest that drops a page of its code, as by MADV_DONTNEED, must lose a patch whole or not at all. */
static bool is_on_one_page(const struct window *window, size_t start, size_t end)
{
    return (window->start + start) / PAGE_BYTES == (window->start + end - 1) / PAGE_BYTES;
}

/* Where the padding that begins at `place` ends. No-ops count only if they align code: Go jumps to its others. */
static size_t padding_end(struct window *window, size_t place, bool has_breakpoints)
{
    enum role filler = has_breakpoints ? ROLE_BREAKPOINT : ROLE_NO_OP;
    size_t end = place;

    while (end < window->size && instruction_at(window, end)->role == filler &&
           (has_breakpoints || (window->start + end) % FUNCTION_ALIGNMENT != 0))
        end += window->at[end].length;
    return has_breakpoints || (window->start + end) % FUNCTION_ALIGNMENT == 0 ? end : place;
}

/* A place for a long jump that nothing runs, and that a short one at `from` reaches. 0 if there is none. */
static size_t find_padding(struct window *window, size_t from, const struct site *others, size_t count)
{
    bool has_breakpoints = memmem(window->code, window->size, "\xcc\xcc\xcc\xcc\xcc", SITE_JUMP_BYTES) != NULL;
    size_t place = window->site;

    while (previous(window, place) != place)
        place = previous(window, place);
    while (place < window->size && instruction_at(window, place)->role != ROLE_INVALID) {
        bool ends = window->at[place].role == ROLE_END || window->at[place].role == ROLE_BREAKPOINT;
        place += window->at[place].length;
        size_t end = ends ? padding_end(window, place, has_breakpoints) : place;
        for (size_t spot = place; spot + SITE_JUMP_BYTES <= end; spot++) {
            int64_t distance = (int64_t)spot - (int64_t)(from + SHORT_JUMP_BYTES);
            if (distance == (int8_t)distance &&
                is_on_one_page(window, MIN(from, spot), MAX(from, spot) + SITE_JUMP_BYTES) &&
                !is_taken(window->start + spot, others, count))
                return spot;
        }
        place = end;
    }
    return 0;
}

void site_plan(struct site *site, const uint8_t *code, uint32_t start, size_t size, const struct site *others,
               size_t count)
{
    struct window window = { code, start, MIN(size, WINDOW_BYTES), site->offset - start };
    size_t displacement = 0;

    if (!decode || window.site >= window.size || !find_boundaries(&window))
        return;
    /* The nearest will do best, since the guest may jump to anything after it. */
    for (size_t end = window.site, place; (place = previous(&window, end)) != end; end = place) {
        const struct instruction *instruction = &window.at[place];
        if ((instruction->role != ROLE_MOVABLE && instruction->role != ROLE_NO_OP) ||
            window.site - place > SITE_MOST_MOVED || (displacement && instruction->displacement_at))
            return;
        if (instruction->displacement_at)
            displacement = place + instruction->displacement_at;
        bool is_long =
            instruction->length >= SITE_JUMP_BYTES && is_on_one_page(&window, place, place + SITE_JUMP_BYTES);
        size_t padding =
            is_long || instruction->length < SHORT_JUMP_BYTES ? 0 : find_padding(&window, place, others, count);
        if (instruction->role == ROLE_NO_OP || (!is_long && !padding))
            continue;
        site->moved = (uint8_t)(window.site - place);
        site->displacement_at = displacement ? (uint8_t)(displacement - place) : 0;
        site->padding = (int16_t)(padding ? padding - window.site : 0);
        memcpy(site->code, code + place, site->moved);
        memcpy(site->padding_code, code + padding, padding ? SITE_JUMP_BYTES : 0);
        return;
    }
}
