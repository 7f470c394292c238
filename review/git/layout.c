#include "review/git/layout.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "support/strings.h"

#define HEX "[0-9a-f]"

/* The first that matches decides. A `*` matches slashes too. */
static const struct {
    const char *pattern;
    enum git_file kind;
} files[] = {
    { "hooks/*.sample", GIT_FILE_SCRATCH },
    { "hooks", GIT_FILE_SETTING },
    { "hooks/*", GIT_FILE_SETTING },
    { "*.lock", GIT_FILE_LOCK },
    { "gc.pid", GIT_FILE_LOCK },
    { "objects/*tmp*", GIT_FILE_LOCK },
    { "objects/" HEX HEX "/" HEX "*", GIT_FILE_OBJECT },
    { "objects/pack/*.pack", GIT_FILE_OBJECT },
    { "objects/pack/*.idx", GIT_FILE_OBJECT },
    { "objects/info/*alternates", GIT_FILE_UNKNOWN },
    { "objects", GIT_FILE_CACHE },
    { "objects/*", GIT_FILE_CACHE },
    { "lfs/objects/" HEX HEX "/" HEX HEX "/" HEX "*", GIT_FILE_LFS },
    { "lfs/*", GIT_FILE_SCRATCH },
    { "HEAD", GIT_FILE_REF },
    { "refs/bisect/*", GIT_FILE_OPERATION },
    { "refs/rewritten/*", GIT_FILE_OPERATION },
    { "refs/*", GIT_FILE_REF },
    { GIT_PACKED_REFS, GIT_FILE_TABLE },
    { "reftable/*", GIT_FILE_TABLE },
    { "logs/*", GIT_FILE_LOG },
    { "index", GIT_FILE_INDEX },
    { "shallow", GIT_FILE_SHALLOW },
    { "config", GIT_FILE_SETTING },
    { "config.worktree", GIT_FILE_SETTING },
    { "info/attributes", GIT_FILE_SETTING },
    { "info/exclude", GIT_FILE_SETTING },
    { "info/sparse-checkout", GIT_FILE_SETTING },
    { "MERGE_*", GIT_FILE_OPERATION },
    { "AUTO_MERGE", GIT_FILE_OPERATION },
    { "SQUASH_MSG", GIT_FILE_OPERATION },
    { "CHERRY_PICK_HEAD", GIT_FILE_OPERATION },
    { "REVERT_HEAD", GIT_FILE_OPERATION },
    { "REBASE_HEAD", GIT_FILE_OPERATION },
    { "BISECT_*", GIT_FILE_OPERATION },
    { "rebase-merge*", GIT_FILE_OPERATION },
    { "rebase-apply*", GIT_FILE_OPERATION },
    { "sequencer*", GIT_FILE_OPERATION },
    { "*_EDITMSG", GIT_FILE_SCRATCH },
    { "ORIG_HEAD", GIT_FILE_SCRATCH },
    { "FETCH_HEAD", GIT_FILE_SCRATCH },
    { "sharedindex.*", GIT_FILE_SCRATCH },
    { "description", GIT_FILE_SCRATCH },
    { "gitdir", GIT_FILE_SCRATCH },
    { "commondir", GIT_FILE_SCRATCH },
    { "locked", GIT_FILE_SCRATCH },
    { "gc.log", GIT_FILE_SCRATCH },
    { "info/refs", GIT_FILE_SCRATCH },
    { "rr-cache/*", GIT_FILE_SCRATCH },
};

const struct git_operation git_operations[] = {
    { "rebase-merge/head-name", "a rebase" },
    { "rebase-merge/msgnum", "a rebase" },
    { "rebase-apply/applying", "`git am`" },
    { "rebase-apply/next", "a rebase" },
    { "MERGE_HEAD", "a merge" },
    { "CHERRY_PICK_HEAD", "a cherry-pick" },
    { "REVERT_HEAD", "a revert" },
    { "sequencer/todo", "a cherry-pick or revert" },
    { "BISECT_LOG", "a bisection" },
    { NULL },
};

enum git_file git_file_kind(const char *name)
{
    for (size_t index = 0; index < ARRAY_SIZE(files); index++)
        if (fnmatch(files[index].pattern, name, 0) == 0)
            return files[index].kind;
    return GIT_FILE_UNKNOWN;
}

bool git_is_ref_name(const char *name)
{
    static const char *const forbidden[] = { "..", "/.", "//", "@{", ".lock/" };
    size_t length = strlen(name);

    if (!after_prefix(name, "refs/") || strchr("/.", name[length - 1]) || strcmp(name + length - 5, ".lock") == 0)
        return false;
    for (size_t index = 0; index < ARRAY_SIZE(forbidden); index++)
        if (strstr(name, forbidden[index]))
            return false;
    for (; *name; name++)
        if ((uint8_t)*name <= ' ' || strchr("\x7f~^:?*[\\", *name))
            return false;
    return true;
}

bool git_is_object_name(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");

    return !text[length] && (length == 40 || length == 64);
}
