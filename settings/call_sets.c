/* Sets of syscalls, named as strace names them. */
#include <fnmatch.h>
#include <string.h>

#include "settings/setters.h"
#include "support/spelling.h"
#include "syscalls/table.h"

#define ARGUMENT(kind) (1U << (kind))

/* A call is in a class if it takes one of these kinds of argument, or if its name matches. */
static const struct call_class {
    const char *name;
    unsigned arguments;
    const char *pattern;
} classes[] = {
    { "all", 0, "*" },
    { "file", ARGUMENT(ARG_PATH), "getcwd" },
    { "desc", ARGUMENT(ARG_FD) | ARGUMENT(ARG_DIRFD),
      "@(open|creat|pipe*|*poll*|*select*|*fd|*fd?|*fd_*|close_range)" },
    { "process", 0, "@(clone*|*fork|exec*|exit*|wait*|*kill|pidfd_send_signal|rt_*sigqueueinfo)" },
    { "network", 0, "@(*sock*|connect|accept*|bind|listen|shutdown|sendto|sendm*|recv*|getpeername)" },
    { "signal", 0, "@(rt_*|*kill|pause|sig*|pidfd_send_signal)" },
    { "memory", 0, "@(brk|mmap|munmap|mremap|*mprotect|madvise|m*lock*|msync|mincore|shmat|shmdt|mbind|*mempolicy)" },
    { "ipc", 0, "@(shm*|sem*|msg*|mq_*)" },
    { "creds", 0, "@([gs]et*[ug]id|[gs]etgroups|cap[gs]et|prctl)" },
    { "clock", 0, "@(clock_*|time|*timeofday|adjtimex)" },
};

static void add_call(struct syscall_set *set, size_t number)
{
    set->words[number / 64] |= UINT64_C(1) << (number % 64);
}

static bool is_in_class(const struct syscall_row *row, const struct call_class *group)
{
    for (size_t i = 0; i < ARRAY_SIZE(row->args); i++) {
        if (group->arguments & ARGUMENT(row->args[i]))
            return true;
    }
    return fnmatch(group->pattern, row->name ? row->name : "", FNM_EXTMATCH) == 0;
}

static bool add_class(struct syscall_set *set, const char *name)
{
    static const struct syscall_row unknown = { 0 };

    name = strcmp(name, "net") == 0 ? "network" : name;
    for (const struct call_class *group = classes; group < classes + ARRAY_SIZE(classes); group++) {
        if (strcmp(group->name, name) != 0)
            continue;
        for (size_t number = 0; number < SYSCALL_SET_SIZE; number++) {
            if (is_in_class(number < syscall_table.count ? &syscall_table.rows[number] : &unknown, group))
                add_call(set, number);
        }
        return true;
    }
    return false;
}

static int add_word(struct syscall_set *set, const char *word, struct error *error)
{
    struct spelling spelling = { .word = word };

    if (add_class(set, word + (word[0] == '%')))
        return 0;
    for (size_t number = 0; number < MIN(syscall_table.count, SYSCALL_SET_SIZE); number++) {
        const char *name = syscall_table.rows[number].name;
        if (name && strcmp(name, word) == 0) {
            add_call(set, number);
            return 0;
        }
        if (name)
            spelling_consider(&spelling, name);
    }
    if (spelling.best && word[0] != '%')
        return error_set(error, "there is no syscall %.64s; did you mean %s?", word, spelling.best);
    return error_set(
        error,
        "'%.64s' is neither a syscall nor one of %%file, %%desc, %%process, %%network, %%signal, %%memory, "
        "%%ipc, %%creds, %%clock and all",
        word);
}

int call_set_parse(struct syscall_set *set, char *text, struct error *error)
{
    bool is_negated = text[0] == '!';
    struct syscall_set named = { 0 };

    for (char *rest = text + is_negated, *word; (word = strsep(&rest, ","));) {
        if (add_word(&named, word, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] |= is_negated ? ~named.words[i] : named.words[i];
    return 0;
}
