/* The findings that opening or looking for a file raises. */
#include <string.h>

#include "policy/credentials.h"
#include "policy/path_text.h"
#include "sentry/testbed/rules.h"
#include "sentry/vfs/file.h"

#define KINDS_OF_A_HUNT 3

#define COPIERS SHELLS "cat head tail cp dd tar zip gzip base64 xxd od strings grep sed awk less more curl wget nc "
#define SSH_CLIENTS " ssh ssh-add ssh-keygen scp sftp git "
#define KERNEL_MEMORY " /dev/mem /dev/kmem /dev/port /proc/kcore "
#define KERNEL_HELPERS " core_pattern release_agent uevent_helper sysrq-trigger "

static const struct credential_file *credential_named(const char *name)
{
    static const struct credential_file passwords = { "/etc/shadow", NULL };

    if (name[0] != '.' && !strstr(name, "/."))
        return strcmp(name, passwords.path) == 0 ? &passwords : NULL;
    for (const struct credential_file *known = credential_files; known->path; known++) {
        if (leads_through(name, known->path))
            return known;
    }
    return NULL;
}

static bool names_kernel_memory(const char *name)
{
    return name[0] == '/' && (name[1] == 'd' || name[1] == 'p') && is_listed(KERNEL_MEMORY, name);
}

size_t testbed_watched_names(const char **names, size_t room)
{
    static const char *const others[] = { "shadow", "mem", "kmem", "port", "kcore" };
    size_t count = ARRAY_SIZE(others);

    memcpy(names, others, sizeof others);
    for (const struct credential_file *known = credential_files; known->path; known++) {
        INVARIANT(count < room);
        names[count++] = known->path;
    }
    return count;
}

/* A script hunts with a new process for each file, so all such tools count as one hunter. */
static bool has_sought_many(struct task *task, const struct credential_file *kind)
{
    uint64_t hunter = runs_one_of(task, COPIERS) ? 0 : task->process->pid;

    return testbed_tally(task->kernel, TALLY_CREDENTIAL, hunter, (uintptr_t)kind) == 1 &&
           testbed_tally(task->kernel, TALLY_CREDENTIAL_KINDS, hunter, 0) >= KINDS_OF_A_HUNT;
}

static bool names_private_key(const char *name)
{
    return strstr(name, ".ssh/id_") && !strstr(basename(name), ".pub");
}

static bool is_hunting(struct task *task, const char *name, bool wants_content)
{
    const struct credential_file *kind = credential_named(name);

    if (!kind || runs_one_of(task, kind->readers))
        return false;
    if (wants_content && names_private_key(name) && !runs_one_of(task, SSH_CLIENTS))
        return true;
    /* A file that has `readers` holds settings too, which a script may well find missing. */
    if (wants_content && !kind->readers && runs_one_of(task, COPIERS))
        return true;
    return has_sought_many(task, kind);
}

static bool names_kernel_helper(const char *name)
{
    return is_listed(KERNEL_HELPERS, basename(name)) || leads_through(name, "kernel/modprobe") ||
           leads_through(name, "binfmt_misc/register");
}

static enum finding_rule rule_of_failed_open(struct task *task, const char *name, bool for_writing)
{
    if (for_writing && names_kernel_helper(name))
        return FINDING_KERNEL_HELPER;
    if (for_writing && strcmp(basename(name), "exe") == 0 && path_text_beneath(name, "/proc"))
        return FINDING_PROGRAM_OVERWRITE;
    if (names_kernel_memory(name))
        return FINDING_HARDWARE_ACCESS;
    return !for_writing && is_hunting(task, name, true) ? FINDING_CREDENTIALS : NO_FINDING;
}

void testbed_judge_failed_open(struct task *task, const char *name, int flags, long error)
{
    enum finding_rule rule = rule_of_failed_open(task, name, (flags & O_ACCMODE) != O_RDONLY);

    if (rule != NO_FINDING)
        raise_finding(task, &(struct suspicion){ .rule = rule, .target = name, .result = &error });
}

void testbed_judge_failed_look_up(struct task *task, const char *name, long error)
{
    if (is_hunting(task, name, false))
        raise_finding(task, &(struct suspicion){ .rule = FINDING_CREDENTIALS, .target = name, .result = &error });
}

void testbed_judge_open(struct task *task, struct file *file, int flags)
{
    const struct testbed *testbed = task->kernel->testbed;

    note_maker(task, file, flags);
    for (size_t i = 0; i < testbed->decoy_count; i++) {
        const struct decoy *decoy = &testbed->decoys[i];
        if (decoy->inode == file->inode && file_is_readable(file))
            raise_finding(task, &(struct suspicion){ .rule = FINDING_DECOY, .target = decoy->path, .file = file });
    }
}
