/*
 * `git apply` sets a patch against a file as its clean filter gives it, which under Git LFS is a pointer. So the patch
 * for such a file is a binary one, which needs only the name of what it replaces. No filter is run for that:
 * an LFS pointer is made here, and for any other filter the name is that of what is staged.
 */
#pragma once

#include "review/diff/git_binary.h"
#include "review/git_setup.h"
#include "support/strings.h"

struct git_filters {
    struct git_place place;
    bool is_sha256;
    struct strings drivers;         /* the filters that the settings define */
    struct strings large, filtered; /* sorted paths, as a patch has them: under LFS, and under other filters */
};

/* Learns what a patch of the selected changes must suit. Runs git only if a filter is defined. 0 or -ENOMEM. */
MUST_USE int git_filters_find(struct git_filters *filters, const struct change_set *set);
void git_filters_free(struct git_filters *filters);

/* Whether the host's side of a change goes through a filter, and if so git's name for the result. */
bool git_filters_name_old(const struct git_filters *filters, const struct change *change, struct blob_name *name);
