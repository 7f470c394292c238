/* What the files of this folder share while they build a plan. Running out of memory sticks in `failed`. */
#pragma once

#include "base/buffer.h"
#include "launcher/view/plan.h"

/* Where the guest has copies of the caller's files: those for git within its home, and the rest. */
#define VIEW_GIT_FOLDER ".config/git"
#define VIEW_COPIES_FOLDER "/etc/agentsentry"

struct view_builder {
    struct plan *plan;
    const struct settings *settings;
    struct policy *policy;
    const struct workspace *workspace;
    const struct sandbox_state *state;
    bool holds_home;
    char host_home[PATH_MAX]; /* the caller's, with no link in it, or "" */
    char user_name[256];      /* the guest's, or "" */
    bool user_is_listed;      /* in its /etc/passwd */
    bool failed;
    struct strings home_names, home_texts; /* see view_put_in_home() */
};

/* mounts.c. Of several entries with one path, the last one added stands. */
void view_add(struct view_builder *builder, struct policy_mount mount);
void view_add_tmpfs(struct view_builder *builder, const char *path, uint32_t mode, bool is_users);
void view_add_file(struct view_builder *builder, const char *path, const char *text, bool is_users);
void view_add_link(struct view_builder *builder, const char *path, const char *target, enum policy_origin origin);
/* Adds a host tree, at its own path, whose writes vanish or under --read-only are refused. */
void view_add_vanishing(struct view_builder *builder, const char *path, enum policy_origin origin, bool is_file);
/* The host tree, among those added so far, that shows this host path at the same path. */
const struct policy_mount *view_find_showing(const struct view_builder *builder, const char *path);

/* identity.c */
int view_choose_identity(struct view_builder *builder, struct error *error);
void view_add_account(struct view_builder *builder);
void view_add_root_files(struct view_builder *builder);

/* system.c */
int view_add_system(struct view_builder *builder, struct error *error);

/* callers_files.c. Finds a path within the caller's home, minding $XDG_CONFIG_HOME. */
bool view_find_callers_file(const struct view_builder *builder, const char *name, char path[static PATH_MAX]);
/* False unless `text` begins with "/" or "~/". */
bool view_expand_callers_path(const struct view_builder *builder, const char *text, char path[static PATH_MAX]);
/* False unless it is a regular file of a modest size. */
bool view_read_callers_file(struct view_builder *builder, const char *path, struct buffer *content);
/* A path in `folder` for the copy of a host file, which is the same in every run. */
void view_name_copy(const char *folder, const char *host_path, char path[static PATH_MAX]);
/* Gives the guest's home a file, at its top or in VIEW_GIT_FOLDER, unless `content` is empty. */
void view_put_in_home(struct view_builder *builder, const char *name, const struct buffer *content);

/* git_settings.c */
void view_carry_git_settings(struct view_builder *builder, bool home_is_kept);

/* certificates.c */
void view_carry_trust(struct view_builder *builder);
/* Gives the guest the certificates in a host file or folder, and says where. False if there are none. */
bool view_carry_certificates(struct view_builder *builder, const char *named, char guest_path[static PATH_MAX]);

/* terminfo.c */
void view_carry_terminfo(struct view_builder *builder);

/* home.c. It calls the three above. */
int view_add_home(struct view_builder *builder, struct error *error);

/* show.c. None of these shows what is off limits, or a folder that is broad (see personal.h). */
bool view_is_off_limits(const struct view_builder *builder, const char *path);
/* `path` has no link in it. Toolchain entries beneath it become spare, and go. */
void view_show(struct view_builder *builder, const char *path, bool is_file);
/* Gives the guest each link on the way to `path`, so that the name leads where it does on the host. */
void view_show_links(struct view_builder *builder, const char *path);
/* Both, for a relative path that need not exist. */
void view_show_part(struct view_builder *builder, const char *folder, const char *part);
/* Shows the parts that programs may need, of a prefix that an installation does not fill. */
void view_show_installation(struct view_builder *builder, const char *prefix);

/* virtual_environments.c */
void view_add_virtual_environments(struct view_builder *builder);
/* Does nothing unless this untrusted path leads to a Python that is no virtual environment's. */
void view_add_base_python(struct view_builder *builder, const char *named);

/* toolchains.c. Call it once the system, the workspace and the hides are in place. */
void view_add_toolchains(struct view_builder *builder);

/* credentials.c */
void view_hide_credentials(struct view_builder *builder);

/* hides.c */
void view_hide_secrets(struct view_builder *builder);
/* Call it once the mounts and the directory are settled. It also says which mounts mask secrets. */
void view_apply_globs(struct view_builder *builder);

/* environment.c */
void view_set_environment(struct view_builder *builder);
/* A NULL value sets nothing. */
void view_set_variable(struct view_builder *builder, const char *name, const char *value);
