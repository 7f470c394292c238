#include "review/git/quarantine.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "review/git/bytes.h"
#include "review/git/git.h"
#include "review/git/refs.h"
#include "review/git/settings.h"
#include "review/git/writing.h"
#include "support/files.h"

#define FOLDER_PREFIX "git-scratch-"
#define EMPTY_PACK_BYTES_MAX (12 + GIT_SHA256_BYTES)
/* A folder is locked as soon as it is made, so one that is this old and has no lock was left by a kill. */
#define ABANDONED_SECONDS 60

#define EXPORT_SCRIPT                                                                              \
    "export GIT_DIR=/guest GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; "                    \
    "git cat-file --batch-all-objects --unordered --batch-check='%(objectname)' >/tmp/objects && " \
    "{ [ ! -d /host ] || export GIT_ALTERNATE_OBJECT_DIRECTORIES=/host; } && "                     \
    "git pack-objects -q --local --window=0 --delta-base-offset --stdout </tmp/objects"

/* Old histories are full of these, which harm nobody. */
#define STRICTLY                                                                                       \
    "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,zeroPaddedDate=ignore,missingEmail=ignore," \
    "badEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore"

static git_sandbox_runner *run_in_sandbox;

void git_use_sandbox(git_sandbox_runner *runner)
{
    run_in_sandbox = runner;
}

static void remove_abandoned(const char *folder)
{
    AUTO_LISTING DIR *listing = opendir(folder);
    struct stat status;

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_CLOSE int fd = after_prefix(entry->d_name, FOLDER_PREFIX)
                                ? openat(dirfd(listing), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                                : -1;
        if (fd >= 0 && fstat(fd, &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_SECONDS &&
            flock(fd, LOCK_EX | LOCK_NB) == 0 && remove_tree(dirfd(listing), entry->d_name) < 0)
            break;
    }
}

static int make_folder(struct git_quarantine *quarantine, const struct sandbox_state *state)
{
    remove_abandoned(state->folder);
    strcpy(quarantine->folder, git_join(state->folder, FOLDER_PREFIX "XXXXXX").text);
    if (!mkdtemp(quarantine->folder))
        return -errno;
    quarantine->lock = open(quarantine->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return quarantine->lock < 0 || flock(quarantine->lock, LOCK_SH) < 0 ? -errno : 0;
}

void git_quarantine_free(struct git_quarantine *quarantine)
{
    if (!quarantine)
        return;
    if (quarantine->lock >= 0)
        (void)!remove_tree(AT_FDCWD, quarantine->folder); /* what stays is removed as abandoned */
    close_variable(&quarantine->lock);
    json_decref(quarantine->host_refs);
    mem_free(quarantine);
}

static int put_file(const char *folder, const char *name, const char *text)
{
    return replace_file(git_join(folder, name).text, text, strlen(text));
}

static int make_repository(const char *path, struct git_format format)
{
    const char *config = format.hash_size == GIT_SHA1_BYTES
                             ? "[core]\nrepositoryformatversion = 0\n"
                             : "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";

    return make_folders(git_join(path, "objects/info").text, 0700)
               ?: make_folders(git_join(path, "refs").text, 0700)
               ?: put_file(path, "HEAD", "ref: refs/heads/none\n") ?: put_file(path, "config", config);
}

/* Returns how many files it copied, or a negative errno. */
static long copy_held_objects(struct git_dir *repository, const char *copy, bool *has_packs)
{
    AUTO_STRINGS struct strings names = { 0 };
    long count = 0;

    git_list_held(repository, "objects", &names);
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        AUTO_CLOSE int fd = git_file_kind(name) == GIT_FILE_OBJECT ? git_open(repository, GIT_GUEST, name) : -ENOENT;
        if (fd == -ENOENT)
            continue;
        int result = git_copy_file(fd, git_join(copy, name).text, 0400);
        if (result < 0)
            return result;
        *has_packs |= after_prefix(name, "objects/pack/") != NULL;
        count++;
    }
    return count;
}

int git_take_pack(struct git_call call, const char *pack, bool is_partial, struct error *error)
{
    struct stat status;

    if (stat(pack, &status) == 0 && status.st_size <= EMPTY_PACK_BYTES_MAX)
        return 0;
    call.input_file = pack;
    return git_run(call,
                   is_partial ? WORDS("index-pack", "--stdin", "--fsck-objects", "--promisor")
                              : WORDS("index-pack", "--stdin", STRICTLY),
                   error);
}

static int export_objects(struct git_dir *repository, struct error *error)
{
    struct git_quarantine *quarantine = repository->quarantine;
    struct git_path copy = git_join(quarantine->folder, "guest"), pack = git_join(quarantine->folder, "exported");
    bool has_packs = false;
    long count =
        make_repository(copy.text, git_format_of(repository)) ?: copy_held_objects(repository, copy.text, &has_packs);

    if (count <= 0)
        return count < 0 ? error_set_errno(error, (int)count, "cannot copy its objects to %s", quarantine->folder) : 0;
    /* After a `git gc` the guest's packs hold the whole history, most of which the host has. */
    bool needs_host = has_packs && repository->is_on_host &&
                      symlinkat(git_join(repository->location, "objects").text, quarantine->lock, "host") == 0;
    AUTO_CLOSE int errors = host_memfd("git-errors");
    AUTO_CLOSE int output = (int)host_result(open(pack.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    int status = errors < 0 || output < 0 ? MIN(errors, output)
                 : !run_in_sandbox        ? -ENOSYS
                                          : run_in_sandbox(quarantine->folder,
                                                           WORDS("./guest:/guest:ro", needs_host ? "./host:/host:ro" : NULL),
                                                           EXPORT_SCRIPT, output, errors);
    if (status < 0)
        return error_set_errno(error, status, "cannot start a sandbox to read its objects");
    if (status > 0)
        return git_quote_failure(errors, "the sandbox that reads its objects", error);

    /* An object that nothing needs may have lost what it names. git_list_objects() checks the others. */
    struct git_call call = git_in_quarantine(repository, NULL, NULL);
    struct error ignored;
    if (git_take_pack(call, pack.text, false, error) < 0 && git_take_pack(call, pack.text, true, &ignored) < 0)
        return error_prefix(error, "its objects are not sound");
    return remove_tree(quarantine->lock, "guest") < 0 || unlink(pack.text) < 0
               ? error_set(error, "cannot tidy %s", quarantine->folder)
               : 0;
}

void git_merge_shallow(struct git_dir *repository, struct buffer *shallow)
{
    AUTO_BUFFER struct buffer base = { 0 }, guest = { 0 }, host = { 0 }, lines = { 0 };

    git_read(repository, GIT_HOST, "shallow", &host);
    git_read(repository, GIT_GUEST, "shallow", &guest);
    git_read(repository, git_change(repository, "shallow") ? GIT_BASE : GIT_GUEST, "shallow", &base);
    buffer_format(&lines, "%s\n%s", buffer_text(&host), buffer_text(&guest));
    char *text = lines.data;
    for (const char *commit; text && (commit = next_line(&text));) {
        bool is_on_host = strstr(buffer_text(&host), commit), is_in_guest = strstr(buffer_text(&guest), commit);
        if (git_is_object_name(commit) && !strstr(buffer_text(shallow), commit) &&
            ((is_on_host && is_in_guest) || !strstr(buffer_text(&base), commit)))
            buffer_format(shallow, "%s\n", commit);
    }
    git_fail(repository, lines.failed || shallow->failed ? -ENOMEM : 0);
}

static int borrow_from_host(struct git_dir *repository)
{
    AUTO_BUFFER struct buffer shallow = { 0 }, before = { 0 };
    struct git_quarantine *quarantine = repository->quarantine;
    const char *path = quarantine->repository.text;

    git_merge_shallow(repository, &shallow);
    git_read(repository, GIT_HOST, "shallow", &before);
    quarantine->is_deepened = !after_prefix(buffer_text(&shallow), buffer_text(&before));
    int result = shallow.size ? put_file(path, "shallow", shallow.data) : 0;
    if (result < 0 || !repository->is_on_host)
        return result;
    return put_file(path, "objects/info/alternates", git_join(repository->location, "objects").text);
}

static int list_host_refs(struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer list = { 0 };

    if (repository->is_on_host &&
        git_run((struct git_call){ repository, .output = &list },
                WORDS("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"), error) < 0)
        return error_prefix(error, "cannot read the host's refs");
    char *text = list.data;
    for (char *peeled; text && (peeled = next_line(&text));) {
        const char *name = strsep(&peeled, " "), *object = strsep(&peeled, " ");
        if (peeled)
            git_put(repository, repository->quarantine->host_refs, name, *peeled ? peeled : object);
    }
    return 0;
}

static int fill(struct git_dir *repository, struct error *error)
{
    struct git_quarantine *quarantine = repository->quarantine;
    char program[PATH_MAX];

    if (git_find_program(repository, program, error) < 0)
        return -1;
    int result = (quarantine->host_refs = json_object()) ? make_folder(quarantine, repository->set->state) : -ENOMEM;
    quarantine->repository = git_join(quarantine->folder, "checked");
    if ((result = result ?: make_repository(quarantine->repository.text, git_format_of(repository))
                         ?: borrow_from_host(repository)) < 0)
        return error_set_errno(error, result, "cannot make a scratch repository in %s", repository->set->state->folder);
    return list_host_refs(repository, error) < 0 ? -1 : export_objects(repository, error);
}

int git_quarantine_open(struct git_dir *repository, struct error *error)
{
    if (!repository->quarantine) {
        if (!(repository->quarantine = NEW(struct git_quarantine)))
            return error_set(error, "out of memory");
        repository->quarantine->lock = -1;
        repository->quarantine->is_ready = fill(repository, &repository->quarantine->error) == 0;
    }
    if (repository->quarantine->is_ready)
        return 0;
    *error = repository->quarantine->error;
    return -1;
}

struct git_call git_in_quarantine(const struct git_dir *dir, const struct buffer *input, struct buffer *output)
{
    return (struct git_call){ dir, dir->common->quarantine->repository.text, .input = input, .output = output };
}

bool git_is_ancestor(const struct git_dir *dir, const char *ancestor, const char *commit)
{
    struct error error;

    return git_is_object_name(ancestor) && git_is_object_name(commit) &&
           (strcmp(ancestor, commit) == 0 ||
            (git_quarantine_open(dir->common, &error) == 0 &&
             git_run(git_in_quarantine(dir, NULL, NULL), WORDS("merge-base", "--is-ancestor", ancestor, commit),
                     &error) == 0));
}

void git_add_revision(struct buffer *revisions, const char *sign, const char *object)
{
    if (git_is_object_name(object))
        buffer_format(revisions, "%s%s\n", sign, object);
}

void git_exclude_host(struct git_dir *repository, struct buffer *revisions)
{
    json_t *refs = repository->quarantine->host_refs;

    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
        git_add_revision(revisions, "^", json_string_value(json_object_iter_value(at)));
    for_each_checkout(dir, repository)
        git_add_revision(revisions, "^", git_head(dir, GIT_HOST).text);
}

int git_list_objects(struct git_dir *repository, const struct buffer *tips, struct error *error)
{
    AUTO_BUFFER struct buffer revisions = { 0 };
    struct git_path list = git_join(repository->quarantine->folder, "wanted");
    struct git_call call = git_in_quarantine(repository, &revisions, NULL);

    buffer_append(&revisions, buffer_text(tips), tips->size);
    revisions.failed |= tips->failed;
    if (!repository->quarantine->is_deepened)
        git_exclude_host(repository, &revisions);
    call.output_file = list.text;
    if (git_run(call,
                WORDS("rev-list", "--objects", "--stdin",
                      git_format_of(repository).is_partial ? "--missing=allow-any" : "--missing=error"),
                error) < 0)
        return error_prefix(error, "its commits are not whole");
    return 0;
}

int git_deliver_objects(struct git_dir *repository, struct error *error)
{
    const struct git_quarantine *quarantine = repository->quarantine;
    struct git_path list = git_join(quarantine->folder, "wanted"), pack = git_join(quarantine->folder, "delivered");
    AUTO_FREE char *shallow = mem_format("GIT_SHALLOW_FILE=%s/shallow", quarantine->repository.text);
    struct git_call call = git_in_quarantine(repository, NULL, NULL);

    call.input_file = list.text;
    call.output_file = pack.text;
    if (!shallow)
        return error_set(error, "out of memory");
    if (git_run(call, WORDS("pack-objects", "-q", "--local", "--delta-base-offset", "--stdout"), error) < 0)
        return -1;
    return git_take_pack((struct git_call){ repository, .variables = WORDS(shallow) }, pack.text,
                         git_format_of(repository).is_partial, error);
}
