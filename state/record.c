#include "state/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "support/files.h"

#define RECORD_NAME "record"
#define RECORD_MAGIC "agentsentry sandbox"
#define RECORD_VERSION 2
#define MOST_FIELDS (FIELD_FIRST_VOLUME + STATE_MOST_VOLUMES + 2)

enum {
    FIELD_MAGIC,
    FIELD_VERSION,
    FIELD_KIND,
    FIELD_WORKSPACE,
    FIELD_GIT_DIRECTORY,
    FIELD_REPOSITORY,
    FIELD_HOLDER,
    FIELD_FIRST_VOLUME,
};

struct checksum {
    char text[17];
};

static struct checksum checksum_of(const char *start, size_t size)
{
    struct checksum checksum;

    snprintf(checksum.text, sizeof checksum.text, "%016" PRIx64, hash_bytes(start, size, 0));
    return checksum;
}

static bool set_text(char **field, const char *text)
{
    if (!text || !*text)
        return true;
    mem_free(*field);
    *field = mem_strdup(text);
    return *field;
}

static int take_fields(struct sandbox_state *state, const char *const *fields, size_t volume_count)
{
    state->named = strcmp(fields[FIELD_KIND], "named") == 0;
    state->is_fleeting = strcmp(fields[FIELD_KIND], "fleeting") == 0;
    strings_free(&state->volumes);
    for (size_t index = 0; index < volume_count; index++)
        strings_add(&state->volumes, fields[FIELD_FIRST_VOLUME + index]);
    bool copied = set_text(&state->workspace, fields[FIELD_WORKSPACE]) &&
                  set_text(&state->git_directory, fields[FIELD_GIT_DIRECTORY]) &&
                  set_text(&state->repository, fields[FIELD_REPOSITORY]) &&
                  set_text(&state->holder, fields[FIELD_HOLDER]);
    return copied && !state->volumes.failed ? 0 : -ENOMEM;
}

static int read_copy(struct sandbox_state *state, const char *start, size_t size)
{
    const char *fields[MOST_FIELDS] = { 0 };
    size_t count = 0;

    for (size_t at = 0; count < MOST_FIELDS && at < size; at += strlen(start + at) + 1)
        fields[count++] = start + at;
    if (count <= FIELD_VERSION || strcmp(fields[FIELD_MAGIC], RECORD_MAGIC) != 0)
        return -EBADMSG;
    state->is_of_format_1 = strcmp(fields[FIELD_VERSION], "1") == 0;
    if (state->is_of_format_1)
        return count == FIELD_HOLDER ? take_fields(state, fields, 0) : -EBADMSG;
    if (strtol(fields[FIELD_VERSION], NULL, 10) > RECORD_VERSION)
        return -EPROTONOSUPPORT;
    size_t end = FIELD_FIRST_VOLUME;
    while (end < count && *fields[end])
        end++;
    if (end + 1 >= count || strcmp(fields[end + 1], checksum_of(start, (size_t)(fields[end + 1] - start)).text) != 0)
        return -EBADMSG;
    return take_fields(state, fields, end - FIELD_FIRST_VOLUME);
}

int state_record_read(struct sandbox_state *state)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];
    struct stat status;

    path_text_join(path, state->folder, RECORD_NAME);
    int result = stat(path, &status) < 0 ? -errno : read_whole_file(path, 2UL * MOST_FIELDS * PATH_MAX, &content);
    if (result < 0)
        return result;
    state->last_run = timespec_to_ns(status.st_mtim);
    result = read_copy(state, buffer_text(&content), content.size);
    if (result == 0 || result == -ENOMEM)
        return result;
    size_t half = content.size / 2;
    return read_copy(state, buffer_text(&content) + half, content.size - half) == 0 ? 0 : result;
}

static void append_field(struct buffer *content, const char *text)
{
    buffer_append(content, text ?: "", strlen(text ?: "") + 1);
}

static int write_record(const struct sandbox_state *state)
{
    const char *kind = state->named ? "named" : state->is_fleeting ? "fleeting" : NULL;
    const char *fields[] = { RECORD_MAGIC,      "2",          kind, state->workspace, state->git_directory,
                             state->repository, state->holder };
    AUTO_BUFFER struct buffer row = { 0 }, content = { 0 };
    char path[PATH_MAX];

    for (size_t index = 0; index < ARRAY_SIZE(fields); index++)
        append_field(&row, fields[index]);
    for (size_t index = 0; index < state->volumes.count; index++)
        append_field(&row, state->volumes.items[index]);
    append_field(&row, NULL);
    append_field(&row, checksum_of(buffer_text(&row), row.size).text);
    buffer_append(&content, row.data, row.size);
    buffer_append(&content, row.data, row.size);
    path_text_join(path, state->folder, RECORD_NAME);
    return row.failed || content.failed ? -ENOMEM : replace_file(path, content.data, content.size);
}

int state_record_write(struct sandbox_state *state, const struct state_request *request)
{
    if (!set_text(&state->workspace, request->workspace) || !set_text(&state->git_directory, request->git_directory) ||
        !set_text(&state->repository, request->repository))
        return -ENOMEM;
    for (size_t index = 0; request->volumes && index < request->volumes->count; index++)
        if (!strings_contain(&state->volumes, request->volumes->items[index]))
            strings_add(&state->volumes, request->volumes->items[index]);
    return state->volumes.failed ? -ENOMEM : state->volumes.count > STATE_MOST_VOLUMES ? -E2BIG : write_record(state);
}

static bool differs(const char *field, const char *path)
{
    return path && *path && (!field || strcmp(field, path) != 0);
}

int state_record_add_paths(struct sandbox_state *state, const struct state_request *request)
{
    char path[PATH_MAX];
    /* Another run may have added a volume since this one read the record. */
    int result = request->volumes->count ? state_record_read(state) : 0;
    bool is_known = !differs(state->workspace, request->workspace) &&
                    !differs(state->git_directory, request->git_directory) &&
                    !differs(state->repository, request->repository);

    for (size_t index = 0; index < request->volumes->count; index++)
        is_known &= strings_contain(&state->volumes, request->volumes->items[index]);
    path_text_join(path, state->folder, RECORD_NAME);
    /* Replacing a file makes ext4 write it out at once, which would double the time of a short run. */
    return result
               ?: is_known ? (int)host_result(utimensat(AT_FDCWD, path, NULL, 0))
                           : state_record_write(state, request);
}

int state_record_upgrade(struct sandbox_state *state)
{
    const struct timespec times[] = { ns_to_timespec(state->last_run), ns_to_timespec(state->last_run) };
    char path[PATH_MAX];
    int result = write_record(state);

    state->is_of_format_1 = result < 0;
    path_text_join(path, state->folder, RECORD_NAME);
    return result ?: (int)host_result(utimensat(AT_FDCWD, path, times, 0));
}
