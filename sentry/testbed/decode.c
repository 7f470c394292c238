/* A call's arguments as strace shows them, by the kinds that the syscall table gives. All of it is plain ASCII. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "sentry/core/syscall.h"
#include "sentry/testbed/internal.h"

#define SHOWN_BUFFER_BYTES 32
#define SHOWN_STRING_BYTES 256
#define SHOWN_STRINGS 32

#define FLAG(name)  \
    {               \
        name, #name \
    }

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

static void append_open_flags(struct buffer *text, unsigned flags)
{
    static const char *const access[] = { "O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE" };
    /* A flag that contains another comes before it. */
    static const struct {
        unsigned bits;
        const char *name;
    } known[] = {
        FLAG(O_CREAT),   FLAG(O_EXCL),    FLAG(O_NOCTTY), FLAG(O_TRUNC),     FLAG(O_APPEND),  FLAG(O_NONBLOCK),
        FLAG(O_SYNC),    FLAG(O_DSYNC),   FLAG(O_DIRECT), FLAG(O_ASYNC),     FLAG(O_TMPFILE), FLAG(O_NOFOLLOW),
        FLAG(O_NOATIME), FLAG(O_CLOEXEC), FLAG(O_PATH),   FLAG(O_DIRECTORY),
    };

    buffer_append_text(text, access[flags & O_ACCMODE]);
    flags &= ~O_ACCMODE;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if ((flags & known[i].bits) == known[i].bits) {
            buffer_format(text, "|%s", known[i].name);
            flags &= ~known[i].bits;
        }
    }
    if (flags)
        buffer_format(text, "|%#x", flags);
}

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
    case ARG_OPEN_FLAGS:
        append_open_flags(text, (unsigned)value);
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

void call_text_begin(struct call_text *text, struct task *task, const struct platform_trap *call)
{
    const struct syscall_row *row = row_of(task, call);
    bool is_described = row && (row->handler || row->args[0] != ARG_NONE || row->route == ROUTE_NATIVE);
    uint32_t *count = &text->decoded.argument_count;

    snprintf(text->name, sizeof(text->name), "%s_%ld", call->kind == TRAP_FOREIGN ? "syscall32" : "syscall",
             call->number);
    text->decoded.name = row ? row->name : text->name;
    for (; *count < CALL_ARGUMENT_COUNT && (!is_described || row->args[*count] != ARG_NONE); ++*count) {
        /* An environment is long, and may hold secrets. */
        bool is_environment = is_described && *count > 0 && row->args[*count - 1] == ARG_STRINGS;
        enum syscall_arg kind = !is_described ? ARG_HEX : is_environment ? ARG_POINTER : row->args[*count];
        uint64_t next = *count + 1 < CALL_ARGUMENT_COUNT ? call->args[*count + 1] : 0;
        append_argument(&text->arguments[*count], task, kind, call->args[*count], next);
    }
}

void call_text_finish(struct call_text *text, struct task *task, const struct platform_trap *call, const long *result)
{
    const struct syscall_row *row = row_of(task, call);

    text->decoded.has_result = result != NULL;
    text->decoded.result = result ? *result : 0;
    for (uint32_t i = 0; i < text->decoded.argument_count; i++) {
        struct buffer *argument = &text->arguments[i];
        if (row && row->args[i] == ARG_BUFFER_OUT && result && *result >= 0) {
            buffer_truncate(argument, 0);
            append_bytes(argument, task, call->args[i], *result);
        }
        if (argument->size > CALL_LONGEST_ARGUMENT) {
            buffer_truncate(argument, CALL_LONGEST_ARGUMENT - strlen("..."));
            buffer_append_text(argument, "...");
        }
        text->decoded.arguments[i] = buffer_text(argument);
    }
}

void call_text_free(struct call_text *text)
{
    for (size_t i = 0; i < CALL_ARGUMENT_COUNT; i++)
        buffer_free(&text->arguments[i]);
}
