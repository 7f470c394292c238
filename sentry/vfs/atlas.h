/*
 * Atlases: what guests may know of the file tree without asking (see platform/resident/atlas.h). Each is for the tasks
 * of one identity, and holds only what they could learn anyway. Its entries are made from the answers of ordinary
 * walks, and withdrawn before any change that would make them untrue returns. Nothing here waits.
 */
#pragma once

#include "platform/resident/atlas.h"
#include "platform/resident/desk.h"
#include "sentry/vfs/file.h"

struct atlas;
struct atlas_record;

/* The atlas of the task's identity, or NULL if it can have none. */
struct atlas *atlas_of(const struct task *task);
uint64_t atlas_id(const struct atlas *atlas);
/* A descriptor for guests to map, or -1 until atlas_start() has succeeded. */
int atlas_descriptor(const struct atlas *atlas);
/* No look-up of a path with one of the `watched` names in it will fail without the sentry. */
int atlas_start(struct atlas *atlas, const char *const *watched, size_t count);
void atlases_destroy(struct kernel *kernel);

/* Tells guests the time, by which entries expire. */
void atlases_set_clock(struct kernel *kernel, int64_t now);
/* Empties them all. It settles the residents, so that no mount or file is still kept. */
void atlases_empty(struct kernel *kernel);
/* A guest may be about to log an open of what has just been withdrawn. So that is kept until this has been called. */
bool atlases_have_retired(const struct kernel *kernel);
void atlases_free_retired(struct kernel *kernel);

/* Publishing. The walks of a task whose `teaches` is set call the first two. */

/* NULL if it cannot be published. */
struct atlas_record *atlas_publish(struct task *task, const struct path *path);
void atlas_publish_missing(struct task *task, const struct path *path, const char *name);
/* Call after a call that has taught. Publishes the rest of its last folder, if the guest is likely to want that. */
void atlas_publish_ahead(struct task *task);

enum file_use {
    USE_DESCRIBE,
    USE_OPEN,
    USE_READ,
};
/* The same for an open file and, as far as the use suggests, its content and that of the files after it. */
struct atlas_record *atlas_publish_file(struct task *task, struct file *file, enum file_use use);
/* Says where a process that has been lent its content holds that. `flags` are ATLAS_MAPPABLE and ATLAS_EXECUTABLE. */
void atlas_set_lent(struct atlas_record *record, uint64_t token, int slot, unsigned flags);
/* Whether guests can read it in the atlas, and whether they can open it there at all. */
bool atlas_has_content(const struct atlas_record *record);
bool atlas_is_openable(const struct atlas_record *record);

/* For a mirror. All zero for what has not been published. */
struct desk_place atlas_place_of(const struct atlas *atlas, const struct inode *inode, const struct path *path);
/* The open that a guest has made by itself. -EINVAL if it could not have. */
int atlas_replay_open(struct task *task, struct atlas *atlas, uint64_t number, int flags, struct file **result);

/* The same for the listing of an open folder. */
int atlas_replay_list(struct atlas *atlas, uint64_t number, struct file *file);

/* Withdrawing: see inode_note_change() and its like. */

void atlas_forget_attributes(struct inode *inode);
void atlas_forget_entry(struct inode *directory, const char *name);
void atlas_forget_entries(struct inode *directory);
