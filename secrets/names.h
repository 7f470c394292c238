/* Where secrets are kept, as far as a file's name and place tell. Nothing here asks a filesystem. */
#pragma once

#include "policy/policy.h"
#include "secrets/text/scan.h"

/* What is known of a folder. */
enum {
    FOLDER_SCREENED = 1, /* its files may hold secrets at all */
    FOLDER_USERS = 2,    /* it is the user's own, not the system's or a toolchain's */
    FOLDER_LIBRARY = 4,  /* a part of an installation that holds no settings */
    FOLDER_ETC = 8,
    FOLDER_GIT = 16,
    FOLDER_GIT_LOGS = 32,
};

enum treatment {
    TREAT_NONE,
    TREAT_KEY_NAME, /* hidden if it is a private key */
    TREAT_KEY_RING, /* hidden if one is anywhere in it */
    TREAT_WHOLE,    /* hidden */
    /* These are masked, or if they are too large or no text, hidden. */
    TREAT_ENV,
    TREAT_SECRETS,
    TREAT_SETTINGS,
    /* These are masked, or else shown: most hold no secret. */
    TREAT_ANY_SETTINGS,
    TREAT_LOG,
};

/* The FOLDER_* of a host folder that this mount shows, or of the one that holds its file. */
unsigned folder_kind_of(const struct policy_mount *mount, const char *folder);

enum treatment treatment_of(unsigned folder_kind, const char *folder, const char *name);

enum secret_syntax treatment_syntax(enum treatment treatment);
