/* The table of facts about names, which guests map read-only. */
#include <string.h>

#include "platform/internal.h"

int fast_names_file(struct platform *platform)
{
    struct fast_platform *fast = &platform->fast;
    void *view = NULL;

    if (fast->names)
        return fast->names_file;
    int file = fast_shared_memory("agentsentry-names", sizeof *fast->names, false, &view);
    if (view) {
        fast->names = view;
        fast->names->generation = 1;
        fast->names_file = file;
    }
    return file;
}

void platform_publish_name(struct platform *platform, const char *path, enum name_fact fact)
{
    struct name_table *table = platform->fast.names;

    if (!table || strlen(path) >= sizeof table->entries->path)
        return;
    struct name_entry *entry = &table->entries[name_table_home(path)];
    for (int probe = 0; probe < NAME_TABLE_PROBES; probe++, entry++) {
        if (entry->generation != table->generation) {
            memcpy(entry->path, path, strlen(path) + 1);
            entry->fact = fact;
            entry->generation = table->generation;
            return;
        }
        if (!strcmp(entry->path, path))
            return;
    }
}

void platform_forget_names(struct platform *platform)
{
    if (platform->fast.names)
        platform->fast.names->generation++;
}

void platform_share_names(struct platform_thread *thread, bool share)
{
    thread->fast.shares_names = share;
}
