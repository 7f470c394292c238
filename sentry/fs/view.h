/* The guest's whole mount tree, built from the policy's mount list. */
#pragma once

struct error;
struct kernel;

/*
 * Mounts every entry of kernel->policy->mounts, reaching the host through `gofer_socket`, which it takes over.
 * Sets kernel->view and the VFS's root. Returns 0, or a negative errno with `error` filled in.
 */
int view_build(struct kernel *kernel, int gofer_socket, struct error *error);

/* Records what is still unrecorded of the held changes, and frees the view. Call once every task has gone. */
void view_destroy(struct kernel *kernel);

/* Makes every edit that the host has made so far visible, as it must be before a later `exec`. Cheap. */
void view_refresh(struct kernel *kernel);
