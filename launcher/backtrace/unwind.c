#include "launcher/backtrace/unwind.h"

#include <dlfcn.h>
#include <string.h>

#include "base/host.h"

#define TEXT_OF(name) #name
#define EXPANDED_TEXT_OF(name) TEXT_OF(name)
#define LIBRARY "libunwind-" EXPANDED_TEXT_OF(UNW_TARGET) ".so.8"
#define FIND(library, name) dlsym(library, EXPANDED_TEXT_OF(name))

/* .eh_frame_hdr as every linker writes it: version 1, 32-bit numbers, and then a sorted table of pairs. */
struct unwind_index {
    uint8_t version_and_encodings[4];
    int32_t frames;
    uint32_t count;
};
#define INDEX_ENTRY_BYTES 8

static uint32_t module_at(const struct unwinder *unwinder, uint64_t address)
{
    const struct stack_snapshot *snapshot = unwinder->snapshot;
    uint32_t index = 0;

    while (index < snapshot->module_count &&
           (address < snapshot->modules[index].start || address >= snapshot->modules[index].end))
        index++;
    return index;
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure, int wants_rules,
                          void *argument)
{
    static const uint8_t usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };
    const struct unwinder *unwinder = argument;
    uint32_t module = module_at(unwinder, address);
    struct unwind_index index;

    if (module == unwinder->snapshot->module_count)
        return -UNW_ENOINFO;
    uint64_t place = elf_file_unwind_index(&unwinder->files[module]);
    if (!place || !elf_file_read(&unwinder->files[module], place, &index, sizeof(index)) ||
        memcmp(index.version_and_encodings, usual_encodings, sizeof(usual_encodings)) != 0)
        return -UNW_ENOINFO;

    place += unwinder->biases[module];
    unw_dyn_info_t table = {
        .start_ip = unwinder->snapshot->modules[module].start,
        .end_ip = unwinder->snapshot->modules[module].end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = { .segbase = place,
                   .table_data = place + sizeof(index),
                   .table_len = (uint64_t)index.count * INDEX_ENTRY_BYTES / sizeof(unw_word_t) },
    };
    return unwinder->search_table(space, address, &table, procedure, wants_rules, argument);
}

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *argument)
{
    const struct unwinder *unwinder = argument;
    const struct stack_snapshot *snapshot = unwinder->snapshot;
    uint64_t depth = address - snapshot->registers[DWARF_STACK_POINTER];

    if (write)
        return -UNW_EINVAL;
    if (depth < snapshot->stack_size && snapshot->stack_size - depth >= sizeof(*value)) {
        memcpy(value, (const char *)snapshot->stack + depth, sizeof(*value));
        return 0;
    }
    for (uint32_t i = 0; i < snapshot->module_count; i++) {
        if (elf_file_read(&unwinder->files[i], address - unwinder->biases[i], value, sizeof(*value)))
            return 0;
    }
    return -UNW_EINVAL;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write, void *argument)
{
    const struct unwinder *unwinder = argument;

    if (write || number < 0 || number >= FINDING_REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = unwinder->snapshot->registers[number];
    return 0;
}

static int find_no_generated_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    return -UNW_ENOINFO;
}

static void keep_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument)
{
}

bool unwinder_prepare(struct unwinder *unwinder, const struct stack_snapshot *snapshot, const int *fds)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);

    if (!library)
        return false;
    *unwinder = (struct unwinder){
        .snapshot = snapshot,
        .create_space = FIND(library, unw_create_addr_space),
        .start = FIND(library, unw_init_remote),
        .step = FIND(library, unw_step),
        .get_register = FIND(library, unw_get_reg),
        .search_table = FIND(library, UNW_OBJ(dwarf_search_unwind_table)),
    };
    for (uint32_t i = 0; i < snapshot->module_count; i++) {
        struct elf_file file = elf_file_map(fds[i]);
        uint64_t address;
        if (elf_file_address_of(&file, snapshot->modules[i].offset, &address)) {
            unwinder->files[i] = file;
            unwinder->biases[i] = snapshot->modules[i].start - address;
        }
    }
    return unwinder->create_space && unwinder->start && unwinder->step && unwinder->get_register &&
           unwinder->search_table;
}

/* Every address follows a call or a syscall, so the byte before it is in the function that made that. */
static int write_frame(const struct unwinder *unwinder, uint64_t address, int output)
{
    struct unwound_frame frame = { .address = address, .module = module_at(unwinder, address - 1) };

    if (frame.module < unwinder->snapshot->module_count) {
        frame.offset = address - unwinder->biases[frame.module];
        elf_file_function(&unwinder->files[frame.module], frame.offset - 1, frame.function, sizeof(frame.function));
    }
    return host_write_all(output, &frame, sizeof(frame));
}

void unwinder_run(struct unwinder *unwinder, int output)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = keep_procedure,
        .get_dyn_info_list_addr = find_no_generated_code,
        .access_mem = read_memory,
        .access_reg = read_register,
    };
    unw_addr_space_t space = unwinder->create_space(&accessors, 0);
    unw_cursor_t cursor;
    unw_word_t address;

    if (!space || unwinder->start(&cursor, space, unwinder) < 0)
        return;
    for (int depth = 0; depth < UNWIND_MOST_FRAMES; depth++) {
        if (unwinder->get_register(&cursor, UNW_REG_IP, &address) < 0 || !address ||
            write_frame(unwinder, address, output) < 0 || unwinder->step(&cursor) <= 0)
            return;
    }
}
