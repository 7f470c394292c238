/* The guest's variables: the few that say nothing secret, and those that the user named. */
#include <stdlib.h>
#include <string.h>

#include "launcher/view/builder.h"

#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define ADMINISTRATOR_FOLDERS ":/usr/local/sbin:/usr/sbin:/sbin"

static const char *const inherited[] = {
    "TERM",         "TZ",          "LANG",     "LANGUAGE",          "LC_ALL",
    "LC_ADDRESS",   "LC_COLLATE",  "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
    "LC_MESSAGES",  "LC_MONETARY", "LC_NAME",  "LC_NUMERIC",        "LC_PAPER",
    "LC_TELEPHONE", "LC_TIME",
};

/* Whose commits these are, and which tools trust the system's certificates rather than their own. */
static const char *const inherited_set_up[] = {
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL",   "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
    "UV_NATIVE_TLS",   "NODE_USE_SYSTEM_CA", "DENO_TLS_CA_STORE",
};

void view_set_variable(struct view_builder *builder, const char *name, const char *value)
{
    if (value)
        strings_set_variable(&builder->plan->environment, name, strlen(name), value);
}

static void set_search_path(struct view_builder *builder)
{
    const struct policy_identity *identity = &builder->policy->identity;
    const char *callers = getenv("PATH");
    AUTO_BUFFER struct buffer path = { 0 };

    buffer_append_text(&path, callers && !builder->settings->rootfs ? callers : STANDARD_PATH);
    /* dpkg refuses to run without them. */
    if (identity->uid == 0 && builder->settings->user && !strstr(buffer_text(&path), "/usr/sbin"))
        buffer_append_text(&path, ADMINISTRATOR_FOLDERS);
    builder->failed |= path.failed;
    view_set_variable(builder, "PATH", buffer_text(&path));
}

void view_set_environment(struct view_builder *builder)
{
    struct strings *environment = &builder->plan->environment;

    set_search_path(builder);
    view_set_variable(builder, "HOME", builder->plan->home);
    view_set_variable(builder, "USER", builder->user_name);
    if (builder->settings->force_terminal)
        view_set_variable(builder, "TERM", "xterm");
    for (size_t index = 0; index < ARRAY_SIZE(inherited); index++)
        view_set_variable(builder, inherited[index], getenv(inherited[index]));
    for (size_t index = 0; index < ARRAY_SIZE(inherited_set_up); index++)
        view_set_variable(builder, inherited_set_up[index], getenv(inherited_set_up[index]));
    strings_set_variables(environment, strings_list(&builder->settings->file_variables));
    strings_set_variables(environment, strings_list(&builder->settings->variables));
    builder->failed |= environment->failed;
}
