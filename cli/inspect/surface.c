/* agentsentry surface: the host syscalls within reach of each process, read from the very filters that are loaded. */
#include "cli/inspect/surface.h"

#include <linux/audit.h>
#include <stdio.h>
#include <string.h>

#include "base/bpf.h"
#include "base/confine.h"
#include "cli/commands.h"
#include "support/say.h"
#include "syscalls/table.h"

#define NUMBERS_TO_TRY 1024
#define LINE_WIDTH 110

struct surface {
    const char *key, *meaning;
    const struct sock_fprog *filters[2]; /* a call counts if either lets it through */
    bool is_supervised;                  /* those that a supervisor may continue, rather than those simply allowed */
};

static const struct surface surfaces[] = {
    { "guest", "what a guest runs on the host directly", { &built_filters.guest_notify, &built_filters.guest_ptrace } },
    { "sentry", "what the sentry may call", { &built_filters.sentry } },
    { "through_guest",
      "what the sentry can make a guest run, inside the guest's confinement",
      { &built_filters.guest_notify, &built_filters.guest_ptrace },
      .is_supervised = true },
    { "file_gofer", "what the file gofer may call", { &built_filters.file_gofer } },
    { "net_gofer", "what the net gofer may call", { &built_filters.net_gofer } },
};

static bool filter_may(const struct sock_fprog *filter, int number, uint32_t action)
{
    return filter && bpf_may_return(filter->filter, filter->len, AUDIT_ARCH_X86_64, number, action);
}

static bool is_within(const struct surface *surface, int number)
{
    for (size_t index = 0; index < ARRAY_SIZE(surface->filters); index++) {
        const struct sock_fprog *filter = surface->filters[index];

        if (surface->is_supervised
                ? filter_may(filter, number, SECCOMP_RET_USER_NOTIF) || filter_may(filter, number, SECCOMP_RET_TRACE)
                : filter_may(filter, number, SECCOMP_RET_ALLOW) || filter_may(filter, number, SECCOMP_RET_LOG))
            return true;
    }
    return false;
}

static json_t *calls_within(const struct surface *surface)
{
    json_t *names = json_array();

    for (int number = 0; number < NUMBERS_TO_TRY; number++) {
        const char *name = (size_t)number < syscall_table.count ? syscall_table.rows[number].name : NULL;

        if (is_within(surface, number))
            json_array_append_new(names, name ? json_string(name) : json_sprintf("syscall_%d", number));
    }
    return names;
}

static void print_surface(const struct surface *surface)
{
    AUTO_JSON json_t *names = calls_within(surface);
    size_t column = LINE_WIDTH;

    printf("%s: %zu, %s", surface->key, json_array_size(names), surface->meaning);
    for (size_t index = 0; index < json_array_size(names); index++) {
        const char *name = json_string_value(json_array_get(names, index));

        if (column + strlen(name) >= LINE_WIDTH)
            column = printf("\n ");
        column += printf(" %s", name);
    }
    printf("\n\n");
}

json_t *surfaces_describe(void)
{
    json_t *all = json_object();

    for (size_t index = 0; index < ARRAY_SIZE(surfaces); index++)
        json_object_set_new(all, surfaces[index].key, calls_within(&surfaces[index]));
    return all;
}

void surfaces_print(void)
{
    for (size_t index = 0; index < ARRAY_SIZE(surfaces); index++)
        print_surface(&surfaces[index]);
}

int command_surface(const struct invocation *call, struct error *error)
{
    if (call->json)
        return json_print(surfaces_describe());
    surfaces_print();
    return finish_output(0);
}
