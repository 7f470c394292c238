#include "review/git/divergence.h"

#include "review/git/quarantine.h"

const char *git_short_name(const char *name)
{
    return after_prefix(name, "refs/heads/") ?: name;
}

const char *git_compare_move(struct git_dir *dir, struct git_move *move)
{
    bool is_known = strcmp(move->from, GIT_UNKNOWN) != 0;

    if (!git_host_has_moved(move) || git_is_history(dir->set))
        return NULL;
    if (git_move_only_stays(move))
        return "the host has left the branch on which the sandbox has committed";
    /* With no base, it is for the check of lost commits to say whether this does harm. */
    if (!is_known && !(git_is_object_name(move->host) && git_is_object_name(move->to)))
        return NULL;
    if (!after_prefix(move->name, "refs/tags/") && git_is_ancestor(dir, move->to, move->host) &&
        !git_is_ancestor(dir, move->to, move->from)) {
        move->is_done = true;
        return NULL;
    }
    if (!after_prefix(move->name, "refs/tags/") && git_is_ancestor(dir, move->host, move->to)) {
        if (!git_is_ancestor(dir, move->host, move->from) || !git_is_ancestor(dir, move->from, move->to))
            return NULL;
        return "the host has taken back commits that the sandbox has built on";
    }
    /* Both have fetched, and the host did so last or will do so again. */
    if (after_prefix(move->name, "refs/remotes/") || after_prefix(move->name, "refs/prefetch/")) {
        move->is_done = true;
        return NULL;
    }
    if (!*move->host || !*move->to)
        return *move->to ? "the host has deleted it since"
                         : "the sandbox has deleted it, and the host has moved it since";
    if (after_prefix(move->name, "refs/heads/"))
        return "both the host and the sandbox have committed to it";
    return "both the host and the sandbox have moved it";
}
