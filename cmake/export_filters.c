/* Runs during the build: compiles every fixed seccomp filter with libseccomp, and writes them out as C. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/confine.h"
#include "gofer/net/confine.h"
#include "platform/filter.h"
#include "sentry/boot/boot.h"
#include "syscalls/table.h"

#define BINARY_TREE 2

/* Each new libc tries calls that no list of ours can foresee, and does without them if they fail. Under the sanitizers
 * an unlisted call is a crash instead, so that the tests find a row that our own code lacks. */
#ifdef __SANITIZE_ADDRESS__
#define UNLISTED_OWN_CALL SCMP_ACT_TRAP
#else
#define UNLISTED_OWN_CALL SCMP_ACT_ERRNO(ENOSYS)
#endif

static void check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "export-filters: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

/* The 32-bit and x32 entries always raise SIGSYS. */
static scmp_filter_ctx new_filter(uint32_t if_unlisted)
{
    scmp_filter_ctx filter = seccomp_init(if_unlisted);

    check(filter ? 0 : -ENOMEM, "seccomp_init");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRAP), "the action for other architectures");
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE), "the binary tree");
    return filter;
}

static void add_calls(scmp_filter_ctx filter, uint32_t action, const struct host_call *calls)
{
    for (; calls->why; calls++) {
        unsigned conditions = 0;
        while (conditions < ARRAY_SIZE(calls->only) && calls->only[conditions].op)
            conditions++;
        uint32_t chosen = calls->fail_with ? SCMP_ACT_ERRNO(calls->fail_with) : action;
        if (chosen != UNLISTED_OWN_CALL) /* libseccomp refuses a rule that repeats the default */
            check(seccomp_rule_add_exact_array(filter, chosen, calls->number, conditions, calls->only), calls->why);
    }
}

static scmp_filter_ctx guest_filter(uint32_t notify)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_TRAP);

    add_calls(filter, SCMP_ACT_ALLOW, guest_native_calls);
    add_calls(filter, SCMP_ACT_TRACE(0), guest_traced_calls);
    add_calls(filter, notify, guest_notified_calls);
    for (size_t number = 0; number < syscall_table.count; number++) {
        const struct syscall_row *row = &syscall_table.rows[number];
        bool narrowed = host_calls_name(guest_native_calls, number) || host_calls_name(guest_traced_calls, number);
        if (row->route == ROUTE_NOTIFY && !host_calls_name(guest_notified_calls, number))
            check(narrowed ? -EEXIST : seccomp_rule_add_exact(filter, notify, (int)number, 0), row->name);
    }
    return filter;
}

static scmp_filter_ctx own_filter(const struct host_call *calls)
{
    scmp_filter_ctx filter = new_filter(UNLISTED_OWN_CALL);

    add_calls(filter, SCMP_ACT_ALLOW, runtime_host_calls);
    add_calls(filter, SCMP_ACT_ALLOW, calls);
    return filter;
}

static scmp_filter_ctx widened(scmp_filter_ctx filter, const struct host_call *calls)
{
    add_calls(filter, SCMP_ACT_ALLOW, calls);
    return filter;
}

static scmp_filter_ctx unix_net_gofer_filter(void)
{
    return widened(own_filter(net_gofer_host_calls), unix_net_gofer_host_calls);
}

static void write_filter(FILE *out, const char *name, scmp_filter_ctx filter)
{
    AUTO_CLOSE int compiled = host_memfd(name);
    struct sock_filter step;
    size_t count = 0;

    check(compiled, "memfd_create");
    check(seccomp_export_bpf(filter, compiled), name);
    seccomp_release(filter);
    fprintf(out, "    .%s = {\n        .filter = (struct sock_filter[]){\n", name);
    for (; pread(compiled, &step, sizeof step, (off_t)(count * sizeof step)) == sizeof step; count++)
        fprintf(out, "            { 0x%02x, %u, %u, 0x%08x },\n", step.code, step.jt, step.jf, step.k);
    fprintf(out, "        },\n        .len = %zu,\n    },\n", count);
}

int main(int argc, char **argv)
{
    /* The host that builds need not offer what the host that runs does. */
    enum {
        LEVEL_WITH_NOTIFICATION = 6
    };
    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;

    if (!out) {
        fputs("usage: export-filters WRITABLE_FILE\n", stderr);
        return 2;
    }
    check(seccomp_api_set(LEVEL_WITH_NOTIFICATION), "seccomp_api_set");
    fputs("#include \"base/confine.h\"\n\nconst struct filters built_filters = {\n", out);
    write_filter(out, "guest_notify", guest_filter(SCMP_ACT_NOTIFY));
    write_filter(out, "guest_ptrace", guest_filter(SCMP_ACT_TRACE(0)));
    write_filter(out, "sentry", own_filter(sentry_host_calls));
    write_filter(out, "file_gofer", own_filter(file_gofer_host_calls));
    write_filter(out, "net_gofer", own_filter(net_gofer_host_calls));
    write_filter(out, "unix_net_gofer", unix_net_gofer_filter());
    write_filter(out, "container_net_gofer", widened(unix_net_gofer_filter(), container_net_gofer_host_calls));
    fputs("};\n", out);
    return fclose(out) != 0;
}
