#include "launcher/record/masked_files.h"

#include "launcher/record/refusal.h"
#include "policy/path_text.h"

#define MOST_FILES 100
#define MOST_NAMED 6

void masked_files_add(struct masked_files *files, const char *path)
{
    if (path && files->paths.count < MOST_FILES && !strings_contain(&files->paths, path))
        strings_add(&files->paths, path);
}

static const char *short_name(const struct policy *policy, const char *path)
{
    const struct policy_mount *mount = path[0] == '/' ? policy_mount_of(policy, path) : NULL;

    return mount && mount->origin == POLICY_ORIGIN_WORKSPACE ? path_text_beneath(path, mount->guest_path) : path;
}

void masked_files_explain(struct masked_files *files, const struct policy *policy, struct strings *lines)
{
    AUTO_BUFFER struct buffer line = { 0 };
    size_t first = files->said, count = files->paths.count - first;

    if (count == 0)
        return;
    for (size_t index = 0; index < MIN(count, MOST_NAMED); index++)
        buffer_format(&line, "%s%s", index ? ", " : "masked the secrets in ",
                      short_name(policy, files->paths.items[first + index]));
    if (count > MOST_NAMED)
        buffer_format(&line, " and %zu more", count - MOST_NAMED);
    buffer_append_text(&line, count == 1 ? "; show them with " : "; show a file as it is with a flag like ");
    refusal_hint_show(&line, policy, files->paths.items[first]);
    strings_adopt(lines, buffer_take(&line));
    files->said = files->paths.count;
}
