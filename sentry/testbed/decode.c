/* A call's arguments as strace shows them, by the kinds that the syscall table gives. All of it is plain ASCII. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "sentry/core/syscall.h"
#include "sentry/testbed/internal.h"

#define SHOWN_BUFFER_BYTES 32
#define SHOWN_STRING_BYTES 256
#define SHOWN_STRINGS 32

static void append_quoted(struct buffer *text, const char *bytes, size_t size, bool is_cut)
{
    static const char escaped[] = "\"\\\n\r\t", spelt[] = "\"\\nrt";

    buffer_append_char(text, '"');
    for (size_t i = 0; i < size; i++) {
        const char *special = bytes[i] ? strchr(escaped, bytes[i]) : NULL;
        if (special)
            buffer_format(text, "\\%c", spelt[special - escaped]);
        else if (bytes[i] >= ' ' && bytes[i] <= '~')
            buffer_append_char(text, bytes[i]);
        else
            buffer_format(text, "\\x%02x", (unsigned char)bytes[i]);
    }
    buffer_append_text(text, is_cut ? "\"..." : "\"");
}

static void append_pointer(struct buffer *text, uint64_t value)
{
    if (value)
        buffer_format(text, "%#lx", value);
    else
        buffer_append_text(text, "NULL");
}

static void append_string(struct buffer *text, struct task *task, uint64_t address, size_t most)
{
    char string[PATH_MAX];
    long length = copy_string_from_guest(task, string, GUEST_ADDR(address), most);
    bool is_cut = length == -ENAMETOOLONG && copy_from_guest(task, string, GUEST_ADDR(address), most) == 0;

    if (length < 0 && !is_cut)
        append_pointer(text, address);
    else
        append_quoted(text, string, is_cut ? most : (size_t)length, is_cut);
}

static void append_strings(struct buffer *text, struct task *task, uint64_t address)
{
    uint64_t item;

    for (size_t i = 0; copy_from_guest(task, &item, GUEST_ADDR(address + i * sizeof(item)), sizeof(item)) == 0; i++) {
        if (!item || i == SHOWN_STRINGS) {
            buffer_append_text(text, i == 0 ? "[]" : item ? ", ...]" : "]");
            return;
        }
        buffer_append_text(text, i == 0 ? "[" : ", ");
        append_string(text, task, item, SHOWN_STRING_BYTES);
    }
    buffer_truncate(text, 0);
    append_pointer(text, address);
}

static void append_bytes(struct buffer *text, struct task *task, uint64_t address, uint64_t size)
{
    char bytes[SHOWN_BUFFER_BYTES];
    size_t shown = MIN(size, sizeof(bytes));

    if (!address || copy_from_guest(task, bytes, GUEST_ADDR(address), shown))
        append_pointer(text, address);
    else
        append_quoted(text, bytes, shown, shown < size);
}

/* Each of these returns false, and appends nothing, if the structure cannot be read. */

static bool append_descriptor_pair(struct buffer *text, struct task *task, guest_addr address)
{
    int pair[2];

    if (copy_from_guest(task, pair, address, sizeof(pair)))
        return false;
    buffer_format(text, "[%d, %d]", pair[0], pair[1]);
    return true;
}

static bool append_status(struct buffer *text, struct task *task, guest_addr address)
{
    struct stat status;

    if (copy_from_guest(task, &status, address, sizeof(status)))
        return false;
    buffer_format(text, "{st_mode=%#o, st_size=%ld, ...}", status.st_mode, status.st_size);
    return true;
}

static bool append_time(struct buffer *text, struct task *task, guest_addr address)
{
    struct timespec time;

    if (copy_from_guest(task, &time, address, sizeof(time)))
        return false;
    buffer_format(text, "{tv_sec=%ld, tv_nsec=%ld}", time.tv_sec, time.tv_nsec);
    return true;
}

/* The pointers that are shown as what they lead to, after a call that has succeeded. */
static const struct {
    long number;
    uint32_t index;
    bool (*append)(struct buffer *text, struct task *task, guest_addr address);
} structures[] = {
    { SYS_pipe, 0, append_descriptor_pair },
    { SYS_pipe2, 0, append_descriptor_pair },
    { SYS_socketpair, 3, append_descriptor_pair },
    { SYS_stat, 1, append_status },
    { SYS_lstat, 1, append_status },
    { SYS_fstat, 1, append_status },
    { SYS_newfstatat, 2, append_status },
    { SYS_nanosleep, 0, append_time },
    { SYS_clock_nanosleep, 2, append_time },
    { SYS_clock_gettime, 1, append_time },
};

int append_socket_address(struct buffer *text, struct task *task, guest_addr address, uint64_t size)
{
    union {
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    } given;
    char host[INET6_ADDRSTRLEN];

    memset(&given, 0, sizeof(given));
    if (copy_from_guest(task, &given, address, MIN(size, sizeof(given))))
        return AF_UNSPEC;
    int family = given.ipv4.sin_family;
    if (family == AF_INET && inet_ntop(family, &given.ipv4.sin_addr, host, sizeof(host))) {
        buffer_format(text, "%s:%u", host, ntohs(given.ipv4.sin_port));
    } else if (family == AF_INET6 && inet_ntop(family, &given.ipv6.sin6_addr, host, sizeof(host))) {
        buffer_format(text, "[%s]:%u", host, ntohs(given.ipv6.sin6_port));
    } else if (family == AF_UNIX) {
        if (!given.local.sun_path[0])
            given.local.sun_path[0] = '@';
        buffer_append(text, given.local.sun_path, strnlen(given.local.sun_path, sizeof(given.local.sun_path)));
    }
    return family;
}

static void append_braced_address(struct buffer *text, struct task *task, uint64_t address, uint64_t size)
{
    AUTO_BUFFER struct buffer place = { 0 };
    int family = append_socket_address(&place, task, GUEST_ADDR(address), size);

    if (!place.size) {
        append_pointer(text, address);
        return;
    }
    buffer_format(text, "{%s, ", family == AF_UNIX ? "AF_UNIX" : family == AF_INET ? "AF_INET" : "AF_INET6");
    append_quoted(text, place.data, place.size, false);
    buffer_append_char(text, '}');
}

static void append_argument(struct buffer *text, struct task *task, enum syscall_arg kind, uint64_t value,
                            uint64_t next)
{
    switch (kind) {
    case ARG_DIRFD:
    case ARG_INT:
    case ARG_FD:
    case ARG_SIGNAL:
        if (kind == ARG_DIRFD && (int)value == AT_FDCWD)
            buffer_append_text(text, "AT_FDCWD");
        else if (kind == ARG_SIGNAL && sigabbrev_np((int)value))
            buffer_format(text, "SIG%s", sigabbrev_np((int)value));
        else
            buffer_format(text, "%d", (int)value);
        break;
    case ARG_LONG:
        buffer_format(text, "%ld", (long)value);
        break;
    case ARG_SIZE:
        buffer_format(text, "%lu", value);
        break;
    case ARG_NONE:
    case ARG_HEX:
    case ARG_OPEN_FLAGS:
        buffer_format(text, "%#lx", value);
        break;
    case ARG_MODE:
        buffer_format(text, "%#o", (uint16_t)value);
        break;
    case ARG_POINTER:
    case ARG_BUFFER_OUT:
        append_pointer(text, value);
        break;
    case ARG_PATH:
    case ARG_STRING:
        append_string(text, task, value, kind == ARG_PATH ? PATH_MAX : SHOWN_STRING_BYTES);
        break;
    case ARG_STRINGS:
        append_strings(text, task, value);
        break;
    case ARG_BUFFER_IN:
        append_bytes(text, task, value, next);
        break;
    case ARG_SOCKADDR:
        append_braced_address(text, task, value, (uint32_t)next);
        break;
    }
}

/* NULL unless Linux has a call of that number. */
static const struct syscall_row *row_of(const struct task *task, const struct platform_trap *call)
{
    const struct syscall_table *table = task->kernel->syscalls;
    bool known = call->kind == TRAP_SYSCALL && (size_t)call->number < table->count && table->rows[call->number].name;

    return known ? &table->rows[call->number] : NULL;
}

/* ARG_NONE past the last argument. All six registers are shown of a call that the table does not describe. */
static enum syscall_arg shown_kind(const struct syscall_row *row, const struct platform_trap *call, size_t index)
{
    if (!row || (!row->handler && row->args[0] == ARG_NONE && row->route != ROUTE_NATIVE))
        return ARG_HEX;
    enum syscall_arg before = index ? row->args[index - 1] : ARG_NONE;
    if (before == ARG_STRINGS)
        return ARG_POINTER; /* an environment is long, and may hold secrets */
    if (before == ARG_OPEN_FLAGS && !(call->args[index - 1] & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))))
        return ARG_NONE;
    return row->args[index];
}

void call_text_begin(struct call_text *text, struct task *task, const struct platform_trap *call)
{
    const struct syscall_row *row = row_of(task, call);

    if (!row)
        snprintf(text->name, sizeof(text->name), "%s_%ld", call->kind == TRAP_FOREIGN ? "syscall32" : "syscall",
                 call->number);
    text->decoded.name = row ? row->name : text->name;
    for (size_t i = 0; i < CALL_ARGUMENT_COUNT && shown_kind(row, call, i) != ARG_NONE; i++) {
        uint64_t next = i + 1 < CALL_ARGUMENT_COUNT ? call->args[i + 1] : 0;

        if (!row || !append_constants(&text->arguments[i], call->number, i, (uint32_t)call->args[i]))
            append_argument(&text->arguments[i], task, shown_kind(row, call, i), call->args[i], next);
        text->decoded.argument_count++;
    }
}

static void read_outputs(struct call_text *text, struct task *task, const struct platform_trap *call, long result)
{
    const struct syscall_row *row = row_of(task, call);

    for (uint32_t i = 0; row && i < text->decoded.argument_count; i++) {
        if (row->args[i] == ARG_BUFFER_OUT) {
            buffer_truncate(&text->arguments[i], 0);
            append_bytes(&text->arguments[i], task, call->args[i], result);
        }
    }
    for (size_t i = 0; row && i < ARRAY_SIZE(structures); i++) {
        uint32_t index = structures[i].index;

        if (structures[i].number != call->number)
            continue;
        buffer_truncate(&text->arguments[index], 0);
        if (!structures[i].append(&text->arguments[index], task, GUEST_ADDR(call->args[index])))
            append_pointer(&text->arguments[index], call->args[index]);
    }
}

static void seal_arguments(struct call_text *text)
{
    for (uint32_t i = 0; i < text->decoded.argument_count; i++) {
        struct buffer *argument = &text->arguments[i];

        if (argument->size > CALL_LONGEST_ARGUMENT) {
            buffer_truncate(argument, CALL_LONGEST_ARGUMENT - strlen("..."));
            buffer_append_text(argument, "...");
        }
        text->decoded.arguments[i] = buffer_text(argument);
    }
}

void call_text_finish(struct call_text *text, struct task *task, const struct platform_trap *call, const long *result)
{
    text->decoded.has_result = result != NULL;
    text->decoded.result = result ? *result : 0;
    if (result && *result >= 0)
        read_outputs(text, task, call, *result);
    seal_arguments(text);
}

void call_text_of_first_exec(struct call_text *text, const char *name, const char *const *argv)
{
    struct buffer *list = &text->arguments[1];
    size_t i = 0;

    text->decoded = (struct decoded_call){ .name = "execve", .argument_count = 3, .has_result = true };
    append_quoted(&text->arguments[0], name, strlen(name), false);
    for (; i < SHOWN_STRINGS && argv[i]; i++) {
        buffer_append_text(list, i == 0 ? "[" : ", ");
        append_quoted(list, argv[i], strnlen(argv[i], SHOWN_STRING_BYTES), strlen(argv[i]) > SHOWN_STRING_BYTES);
    }
    buffer_append_text(list, argv[i] ? ", ...]" : "]");
    buffer_append_text(&text->arguments[2], "...");
    seal_arguments(text);
}

void call_text_free(struct call_text *text)
{
    for (size_t i = 0; i < CALL_ARGUMENT_COUNT; i++)
        buffer_free(&text->arguments[i]);
}
