/* The host folders that hold a person's private files at large. They are shown only where the user names them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum personal_kind {
    PERSONAL_NONE,
    PERSONAL_HOME,
    PERSONAL_ABOVE_HOME,
    PERSONAL_SETTINGS, /* one that all of a person's programs share, such as ~/.config */
};

/* `folder` is absolute and has no link in it. The answer is the same by whatever path the folder is reached. */
enum personal_kind personal_kind_of(const char *folder);

/* Whether a folder is personal, or else is one in which unrelated things meet, such as /tmp or /mnt. */
bool folder_is_broad(const char *folder);

/* The caller's homes, with no link in them: $HOME, and that of /etc/passwd if it differs. NULL-terminated. */
const char *const *personal_homes(void);

/*
 * A user's home in a file like /etc/passwd, until the next call; or NULL. getpwuid() would load modules and ask network
 * services at every start.
 */
const char *listed_home(const char *accounts_file, uid_t uid);
