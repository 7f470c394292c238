/*
 * A change to a file that holds secrets. The guest saw the file masked, so it is compared and shown masked, and gets
 * its secrets back as it lands.
 */
#pragma once

#include "review/changes.h"
#include "secrets/screen.h"

/* A buffer with no data stands for the file as it is. */
struct masking {
    enum secret_syntax syntax; /* of the host's secrets, if it has any */
    struct buffer before;      /* the host's file, masked */
    struct buffer stored;      /* the held one, as a store is to keep it: with no secret that can be restored */
    struct buffer after;       /* the held one, with no secret of the host's at all */
    struct buffer restored;    /* the held one, as it is to land */
    struct buffer altered;     /* the keys whose secrets would be changed or lost, each with a NUL */
    struct buffer aside;       /* what review/copied.h keeps of the held one */
    bool is_opaque;            /* neither side may be shown, and all of the host's would be lost */
    bool exposes;              /* an index of git's: `altered` has the files that it would make tracked, and so shown */
};

/* Readies a set to judge its files. Returns 0 or -ENOMEM. */
int masking_start(struct change_set *set);

/* Judges a file at a path of an area, which is read through `fd` unless that is -1. */
struct verdict masking_judge(const struct change_set *set, struct area *area, const char *path,
                             const struct stat *status, int fd);

/* Whether a path of an area has the name of a file that is masked. */
bool masking_has_settings_name(const struct change_set *set, const struct area *area, const char *path);

/* Sets change->masking if either side has secrets of the user's. change->host must be known. Returns 0 or -ENOMEM. */
int masking_examine(const struct change_set *set, struct change *change);
/* NULL is allowed. */
void masking_free(struct masking *masking);

/* Whether the host's file has secrets, whatever the change is. */
bool change_has_host_secrets(const struct change *change);
/* Whether the change lands only if it is named. */
bool change_alters_secrets(const struct change *change);
/* Whether landing it takes a secret from the host. */
bool change_drops_secrets(const struct change *change);
/* Whether a file of secrets is to land with placeholders in it. */
bool change_lands_placeholders(const struct change_set *set, const struct change *change);
/* Completes "it would ...". */
void masking_describe(const struct change *change, struct buffer *text);

/*
 * Call once a selection has landed. Says which files have landed with placeholders, and notes which others hold secrets
 * of the guest's own.
 */
void masking_after_apply(const struct change_set *set);

#define PLACEHOLDERS_STAY \
    "a secret is restored only in its own file, under its own key, in an otherwise unchanged value"
