#include "state/record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "support/files.h"

#define RECORD_NAME "record"
#define RECORD_MAGIC "agentsentry sandbox"
#define RECORD_VERSION "1"

enum {
    FIELD_MAGIC,
    FIELD_VERSION,
    FIELD_NAMED,
    FIELD_WORKSPACE,
    FIELD_GIT_DIRECTORY,
    FIELD_REPOSITORY,
    FIELD_COUNT
};

static bool set_path(char **field, const char *path)
{
    if (!path || !*path)
        return true;
    mem_free(*field);
    *field = mem_strdup(path);
    return *field;
}

int state_record_read(struct sandbox_state *state)
{
    AUTO_BUFFER struct buffer content = { 0 };
    const char *fields[FIELD_COUNT];
    char path[PATH_MAX];
    struct stat status;

    path_text_join(path, state->folder, RECORD_NAME);
    int result = stat(path, &status) < 0 ? -errno : read_whole_file(path, FIELD_COUNT * PATH_MAX, &content);
    if (result < 0)
        return result;

    size_t count = 0;
    for (size_t at = 0; count < FIELD_COUNT && at < content.size; at += strlen(content.data + at) + 1)
        fields[count++] = content.data + at;
    if (count <= FIELD_VERSION || strcmp(fields[FIELD_MAGIC], RECORD_MAGIC) != 0)
        return -EBADMSG;
    if (strcmp(fields[FIELD_VERSION], RECORD_VERSION) != 0)
        return -EPROTONOSUPPORT;
    if (count < FIELD_COUNT)
        return -EBADMSG;

    state->named = *fields[FIELD_NAMED];
    state->last_run = timespec_to_ns(status.st_mtim);
    bool copied = set_path(&state->workspace, fields[FIELD_WORKSPACE]) &&
                  set_path(&state->git_directory, fields[FIELD_GIT_DIRECTORY]) &&
                  set_path(&state->repository, fields[FIELD_REPOSITORY]);
    return copied ? 0 : -ENOMEM;
}

static bool differs(const char *field, const char *path)
{
    return path && *path && (!field || strcmp(field, path) != 0);
}

int state_record_update(struct sandbox_state *state, const struct state_request *request)
{
    char path[PATH_MAX];

    path_text_join(path, state->folder, RECORD_NAME);
    /* Replacing a file makes ext4 write it out at once, which would double the time of a short run. */
    if (!state->is_new && !differs(state->workspace, request->workspace) &&
        !differs(state->git_directory, request->git_directory) && !differs(state->repository, request->repository))
        return (int)host_result(utimensat(AT_FDCWD, path, NULL, 0));
    if (!set_path(&state->workspace, request->workspace) || !set_path(&state->git_directory, request->git_directory) ||
        !set_path(&state->repository, request->repository))
        return -ENOMEM;

    const char *fields[FIELD_COUNT] = {
        [FIELD_MAGIC] = RECORD_MAGIC,
        [FIELD_VERSION] = RECORD_VERSION,
        [FIELD_NAMED] = state->named ? "named" : NULL,
        [FIELD_WORKSPACE] = state->workspace,
        [FIELD_GIT_DIRECTORY] = state->git_directory,
        [FIELD_REPOSITORY] = state->repository,
    };
    AUTO_BUFFER struct buffer content = { 0 };
    for (size_t index = 0; index < FIELD_COUNT; index++) {
        buffer_append_text(&content, fields[index] ? fields[index] : "");
        buffer_append_char(&content, '\0');
    }
    return content.failed ? -ENOMEM : replace_file(path, content.data, content.size);
}
