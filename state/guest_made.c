#include "state/guest_made.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "state/state.h"
#include "support/files.h"

#define LIST_NAME "guest-made"
#define LINE_BYTES 17
#define LIST_MAX (4096 * LINE_BYTES)

static int read_list(char path[static PATH_MAX], struct buffer *list)
{
    struct error ignored;

    if (state_root(path, &ignored) < 0 || !path_text_join(path, path, LIST_NAME))
        return -ENOTDIR;
    return read_whole_file(path, LIST_MAX, list);
}

void guest_made_recall(struct policy *policy)
{
    AUTO_BUFFER struct buffer list = { 0 };
    char path[PATH_MAX];

    if (read_list(path, &list) < 0 ||
        !(policy->guest_contents = mem_alloc_array(list.size / LINE_BYTES + 1, sizeof(*policy->guest_contents))))
        return;
    for (size_t start = 0; start + LINE_BYTES <= list.size; start += LINE_BYTES)
        policy->guest_contents[policy->guest_content_count++] = strtoull(list.data + start, NULL, 16);
}

int guest_made_remember(const uint64_t *digests, size_t count)
{
    AUTO_BUFFER struct buffer list = { 0 };
    char path[PATH_MAX];
    int result = count ? read_list(path, &list) : 0;

    if (!count || result == -ENOTDIR)
        return result;
    buffer_truncate(&list, result < 0 ? 0 : list.size - list.size % LINE_BYTES);
    for (size_t index = 0; index < count; index++)
        buffer_format(&list, "%016" PRIx64 "\n", digests[index]);
    if (list.failed)
        return -ENOMEM;
    size_t size = MIN(list.size, LIST_MAX);
    return replace_file(path, list.data + list.size - size, size);
}
