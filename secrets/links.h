/* The files behind names such as `.env` that are links. Each is treated as that name is, by whichever name it is
 * reached. */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "secrets/names.h"

/* Zeroed is empty. */
struct links {
    struct hash_table by_name, by_inode;
};

/* Notes what is behind an entry of a folder, if it is a symbolic link or has other hard links. */
void links_note(struct links *links, int directory, const char *name, const struct stat *status,
                enum treatment treatment);

/* Notes those near the top of a tree, which a guest might otherwise pass by. Its cost does not grow with the tree. */
void links_survey(struct links *links, const struct policy_mount *mount);

enum treatment links_find(const struct links *links, const char *folder, const char *name, const struct stat *status);

void links_destroy(struct links *links);
