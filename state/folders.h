/* What the files of state/ share. Errors are negative errnos, unless there is an `error`. */
#pragma once

#include "state/state.h"

/* `ls` holds a lock for an instant to see whether it is free, so a busy lock is tried again before it is believed. */
#define LOCK_ATTEMPTS 20
#define LONGEST_NAME 64

/* A folder of the state folder. Returns 0, or -1 with `error`. */
int state_subfolder(char path[static PATH_MAX], const char *name, struct error *error);

/* Sets the name and the folder of a closed state. */
int state_locate(struct sandbox_state *state, const char *sandboxes, const char *name);
/* Lists those whose names begin with `prefix`, of one workspace unless that is NULL. */
int state_list_in(struct state_list *list, const char *sandboxes, const char *prefix, const char *workspace);
/* Gives -ENOENT also if the folder was removed before we had the lock. */
int state_try_lock(struct sandbox_state *state, int attempts);
int state_explain_unreadable(const char *name, int result, struct error *error);

/* Returns a descriptor whose lock keeps others from choosing, joining or removing a sandbox. */
int state_lock_all(const char *sandboxes);
/* Under that lock: the name of a running sandbox that shares this one's store, for mem_free; or NULL. */
char *state_find_sharer(const struct sandbox_state *state);
/* Whether anything was ever sealed in it, or is waiting to be. */
bool state_has_layers(const struct sandbox_state *state);

bool is_name_character(char character);

/* How the names of a workspace's sandboxes begin: with its own name, for people, and a hash of its path. */
struct state_stem {
    char text[LONGEST_NAME];
};

struct state_stem state_stem(const char *workspace);
