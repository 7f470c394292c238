/*
 * Decides how a host file is shown to a guest: as it is, with its secrets masked, or not at all.
 *
 * A file is judged when it is looked at, so no tree is swept. Most are settled by their name alone. What git has,
 * what a package shipped, what a guest made and what --show names are shown as they are. The file gofer enforces this,
 * and review asks the same questions, so that it compares what the guest saw.
 */
#pragma once

#include <sys/stat.h>

#include "secrets/names.h"

struct screen;

struct screened_file {
    const struct policy_mount *mount;
    const char *folder, *name; /* on the host */
    unsigned folder_kind;      /* from folder_kind_of() */
    const struct stat *status;
    int directory;    /* that folder, or -1 if `fd` is given */
    int fd;           /* the file, opened in any way; or -1 */
    bool is_readable; /* through `fd`, which is at the file's start; the screen moves it on */
};

enum screen_outcome {
    SCREEN_SHOWN,
    SCREEN_CLEAN,  /* shown, but it is a place for secrets, and the user may put one there at any time */
    SCREEN_MASKED, /* also where such a file cannot be read */
    SCREEN_HIDDEN,
    SCREEN_UNREAD, /* only for SCREEN_LISTING: it would have to be read */
};

enum screen_depth {
    SCREEN_LISTING, /* as SCREEN_STATUS, but it may put off the system's many settings files */
    SCREEN_STATUS,
    SCREEN_CONTENT, /* before it is read, changed or moved: it also finds a key under any name */
};

struct verdict {
    enum screen_outcome outcome;
    enum secret_syntax syntax; /* CLEAN and MASKED */
    uint64_t size;             /* CLEAN and MASKED: as it is shown */
};

/* Call before confinement. `policy` is borrowed. NULL for want of memory. */
struct screen *screen_new(const struct policy *policy);
/* NULL is allowed. */
void screen_free(struct screen *screen);
/* It will call these round opening a file and reading its start. Another thread may use the screen between them. */
void screen_set_stalling(struct screen *screen, void (*pause)(void), void (*resume)(void));

struct verdict screen_judge(struct screen *screen, const struct screened_file *file, enum screen_depth depth);

/* Judges a regular file afresh and appends it as it is shown. Returns 0, -EFBIG past SECRET_TEXT_MAX, or the host's
 * error. */
MUST_USE int screen_read(struct screen *screen, const struct screened_file *file, struct verdict *verdict,
                         struct buffer *shown);

/* In a mount that writes through: a guest has made this file, or may now write it, so what it holds is the guest's. */
void screen_give_to_guest(struct screen *screen, const char *name, const struct stat *status);

/* Whether a file of the user's with this name, or with any name of a settings file, has secrets in this content. */
bool screen_finds_secrets(const char *folder, const char *name, struct slice content);

/* Names a content for policy->guest_contents. */
uint64_t screen_digest(struct slice content);
