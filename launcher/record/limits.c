#include "launcher/record/limits.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "support/say.h"
#include "support/units.h"

const char *limit_name(enum limit_kind limit)
{
    static const char *const names[LIMIT_KIND_COUNT] = {
        [LIMIT_MEMORY] = "memory",
        [LIMIT_TASKS] = "pids",
        [LIMIT_TIME] = "timeout",
        [LIMIT_DISK] = "disk",
        [LIMIT_DISK_RESERVE] = "disk-reserve",
        [LIMIT_TMPFS] = "tmpfs",
        [LIMIT_OUTPUT] = "output",
        [LIMIT_PROCESS_CPU] = "ulimit-cpu",
        [LIMIT_FILE_SIZE] = "ulimit-fsize",
        [LIMIT_USER_TASKS] = "ulimit-nproc",
        [LIMIT_OPEN_FILES] = "ulimit-nofile",
    };

    return names[limit];
}

static void describe_ulimit(const struct policy_ulimit *ulimit, const char *unit, const char *name, struct buffer *line)
{
    buffer_format(line, "a process hit its limit of %" PRIu64 " %s%s; raise it with --ulimit %s=N", ulimit->soft, unit,
                  plural(ulimit->soft), name);
}

static void describe(enum limit_kind limit, const struct policy_limits *limits, struct buffer *line)
{
    switch (limit) {
    case LIMIT_MEMORY:
        buffer_format(line, "out of memory: the limit of %s was hit; raise it with --memory",
                      format_size(limits->memory_bytes).text);
        break;
    case LIMIT_TASKS:
        buffer_format(line, "the limit of %" PRIu64 " on processes and threads was hit; raise it with --pids-limit",
                      limits->tasks);
        break;
    case LIMIT_TIME:
        buffer_format(line, "timed out after %s; allow longer with --timeout",
                      format_duration(limits->timeout_ns).text);
        break;
    case LIMIT_DISK:
        buffer_format(line, "the disk limit of %s was hit; raise it with --disk-limit",
                      format_size(limits->disk_bytes).text);
        break;
    case LIMIT_DISK_RESERVE:
        buffer_append_text(line,
                           "the disk that holds the sandbox's changes is nearly full, and the rest is left to "
                           "your other programs; remove files, or set XDG_STATE_HOME to a folder on another disk");
        break;
    case LIMIT_TMPFS:
        buffer_format(line, "a tmpfs is full; enlarge it with --tmpfs PATH:size=SIZE%s",
                      limits->disk_bytes ? " (one with no size has that of --disk-limit)" : "");
        break;
    case LIMIT_OUTPUT:
        buffer_format(line, "the output limit of %s was hit; raise it with --output-limit",
                      format_size(limits->output_bytes).text);
        break;
    case LIMIT_PROCESS_CPU:
        describe_ulimit(&limits->ulimits[RLIMIT_CPU], "CPU second", "cpu", line);
        break;
    case LIMIT_FILE_SIZE:
        buffer_format(line, "a file hit the size limit of %s; raise it with --ulimit fsize=SIZE",
                      format_size(limits->ulimits[RLIMIT_FSIZE].soft).text);
        break;
    case LIMIT_USER_TASKS:
        describe_ulimit(&limits->ulimits[RLIMIT_NPROC], "task", "nproc", line);
        break;
    default:
        describe_ulimit(&limits->ulimits[RLIMIT_NOFILE], "open file", "nofile", line);
    }
}

void limits_explain(unsigned set, const struct policy_limits *limits, struct strings *lines)
{
    for (int limit = 0; limit < LIMIT_KIND_COUNT; limit++) {
        struct buffer line = { 0 };

        if (set >> limit & 1) {
            describe(limit, limits, &line);
            strings_adopt(lines, buffer_take(&line));
        }
    }
}

json_t *limits_to_json(unsigned set)
{
    json_t *names = json_array();

    for (int limit = 0; limit < LIMIT_KIND_COUNT; limit++)
        if (set >> limit & 1)
            json_array_append_new(names, json_string(limit_name(limit)));
    return names;
}
