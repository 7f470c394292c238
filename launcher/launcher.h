/*
 * A sandbox, as a front end sees it. The calling process becomes its launcher:
 *
 *     sandbox = sandbox_new();
 *     if (sandbox_start(sandbox) == 0) { calls over sandbox_connect() ...; sandbox_wait(sandbox); }
 *     return sandbox_finish(sandbox);
 *
 * All else is asked by the control protocol (control/client.h), from this process or from any other.
 */
#pragma once

#include "base/loop.h"
#include "settings/settings.h"
#include "state/state.h"

struct sandbox;

/* Borrows `settings`. NULL, having said so, when out of memory. */
struct sandbox *sandbox_new(struct settings *settings);

/* Completes the policy in the settings, and starts the sandbox, with no command yet. Returns 0 or -1. */
int sandbox_start(struct sandbox *sandbox);
/* The same for a complete policy. It takes over `folder`. The main command is loaded, and held until `start`. */
int sandbox_start_container(struct sandbox *sandbox, const char *name, int folder);

/* A control connection of the launcher's own, which may spawn the main command; or a negative errno. */
int sandbox_connect(struct sandbox *sandbox);
/* Gives the method `input` a descriptor to hand out. It stays the caller's. */
void sandbox_offer_input(struct sandbox *sandbox, int fd);

/* These last until sandbox_finish(). The front end runs on this loop too. */
struct loop *sandbox_loop(const struct sandbox *sandbox);
const char *sandbox_home(const struct sandbox *sandbox);
/* Its name is NULL if the sandbox keeps nothing, and could have no folder. */
const struct sandbox_state *sandbox_state(const struct sandbox *sandbox);
bool sandbox_holds_changes(const struct sandbox *sandbox);

/* Each ends every guest, within a second or so: as if by that signal, or 0 for well; or for a failure. */
void sandbox_end(struct sandbox *sandbox, int signo);
void sandbox_fail(struct sandbox *sandbox, const struct error *error);

/* Runs the loop until the sandbox has ended, and the launcher's own calls have their answers. */
void sandbox_wait(struct sandbox *sandbox);

/* Its failure, or NULL. The caller is then to tell of it, in place of sandbox_finish(). */
const struct error *sandbox_take_failure(struct sandbox *sandbox);

/* Says and records how it ended, frees it, and returns the exit status. */
int sandbox_finish(struct sandbox *sandbox);
