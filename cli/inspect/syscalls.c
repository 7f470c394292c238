/* agentsentry syscalls: the syscall table, gaps and all. */
#include <stdio.h>

#include "cli/commands.h"
#include "support/json.h"
#include "support/say.h"
#include "syscalls/table.h"

static const char *const support_names[] = {
    [SUPPORT_NONE] = "none", [SUPPORT_REFUSED] = "refused", [SUPPORT_PARTIAL] = "partial", [SUPPORT_FULL] = "full"
};

static int print_json(void)
{
    json_t *list = json_array();

    for (size_t number = 0; number < syscall_table.count; number++) {
        const struct syscall_row *row = &syscall_table.rows[number];

        if (row->name)
            json_array_append_new(list, json_pack("{ss si ss ss}", "name", row->name, "number", (int)number, "support",
                                                  support_names[row->support], "note", row->note ? row->note : ""));
    }
    return json_print(list);
}

static int print_table(void)
{
    size_t counts[ARRAY_SIZE(support_names)] = { 0 };

    for (size_t number = 0; number < syscall_table.count; number++) {
        const struct syscall_row *row = &syscall_table.rows[number];

        if (!row->name)
            continue;
        counts[row->support]++;
        printf("%3zu  %-24s %-*s%s\n", number, row->name, row->note ? 9 : 0, support_names[row->support],
               row->note ? row->note : "");
    }
    printf("\n%zu full, %zu partial, %zu refused, %zu none\n", counts[SUPPORT_FULL], counts[SUPPORT_PARTIAL],
           counts[SUPPORT_REFUSED], counts[SUPPORT_NONE]);
    return finish_output(0);
}

int command_syscalls(const struct invocation *call, struct error *error)
{
    return call->json ? print_json() : print_table();
}
