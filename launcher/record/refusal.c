#include "launcher/record/refusal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/record/volume_hint.h"
#include "launcher/view/installation.h"
#include "policy/credentials.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/say.h"

/* Syscalls that libraries try and do without. */
static const char *const probed_syscalls[] = {
    "rseq",       "clone3",        "membarrier",        "io_uring_setup",
    "pkey_alloc", "get_mempolicy", "set_mempolicy",     "mbind",
    "statmount",  "listmount",     "cachestat",         "map_shadow_stack",
    "mseal",      "fchmodat2",     "name_to_handle_at", NULL,
};

/* Where the C library and daemons' clients look for things that a sandbox never has. */
static const char *const probed_folders[] = { "/run",    "/var/run", "/var/cache", "/var/log",
                                              "/var/db", "/dev",     "/proc",      "/sys" };

/* Every sandbox has its own. What the host has there is mostly left by the same tools that the guest runs. */
static const char *const scratch_folders[] = { "/tmp", "/var/tmp", "/dev/shm", NULL };

/* What shells, editors and git read in $HOME at every start. */
static const char *const start_up_prefixes[] = {
    ".bash",           ".profile", ".zsh",       ".zprofile",   ".zlogin", ".inputrc",
    ".terminfo",       ".vim",     ".git",       ".config/git", ".cache",  ".local",
    ".python_history", ".less",    ".hushlogin", ".curlrc",     ".wget",   ".editorconfig",
};

/* What tools look for in each folder from the workspace up to the root. */
static const char *const searched_upwards[] = {
    "package.json", "node_modules", "tsconfig.json",  "pyproject.toml",
    "setup.cfg",    "setup.py",     "tox.ini",        "pytest.ini",
    "conftest.py",  "Cargo.toml",   "rust-toolchain", "rust-toolchain.toml",
    "go.mod",       "go.work",      "HEAD",           "pyvenv.cfg",
    NULL,
};

struct judgement {
    struct refusal *refusal;
    const struct event *event;
    const char *process;
    const struct settings *settings;
    const char *home;
    struct host_ports *host_ports;
};

static void conclude(struct judgement *judgement, enum refusal_weight weight, const char *rule, const char *reason)
{
    judgement->refusal->weight = weight;
    judgement->refusal->rule = rule;
    judgement->refusal->reason = reason;
}

static void hint_flag(struct judgement *judgement, const char *flag, const char *value)
{
    buffer_format(&judgement->refusal->hint, "%s ", flag);
    append_shell_word(&judgement->refusal->hint, value);
}

static bool is_a_write(const struct judgement *judgement)
{
    return is_one_of(judgement->event->operation, (const char *[]){ "write", "modify", NULL });
}

static bool is_a_glance(const struct judgement *judgement)
{
    return strcmp(judgement->event->operation, "stat") == 0;
}

static bool hint_volume(struct judgement *judgement, const char *host_path, const char *guest_path, bool writable)
{
    const struct policy *policy = &judgement->settings->policy;

    if (!volume_hint_append(&judgement->refusal->hint, policy, host_path, guest_path, writable))
        return false;
    judgement->refusal->hint_shows_secrets |= volume_hint_shows_secrets(policy, host_path);
    return true;
}

static bool is_usual_reader(const struct judgement *judgement, const char *host_path)
{
    char word[32];

    /* "python3.12" and "npm install" are python3 and npm. */
    snprintf(word, sizeof(word), " %.*s ", (int)MIN(strcspn(judgement->process, ". "), 20), judgement->process);
    for (const struct credential_file *file = credential_files; file->path; file++) {
        size_t length = strlen(file->path), path_length = strlen(host_path);

        if (path_length > length && strcmp(host_path + path_length - length, file->path) == 0)
            return file->readers && strstr(file->readers, word);
    }
    return false;
}

/* A tool reads its own credential file at every start, and can miss it only if there is a server to show it to. */
static enum refusal_weight weigh_hidden(const struct judgement *judgement, const char *host_path)
{
    if (is_usual_reader(judgement, host_path))
        return net_policy_has_way_out(&judgement->settings->policy.net) ? REFUSAL_IF_FAILED : REFUSAL_ROUTINE;
    return is_a_glance(judgement) ? REFUSAL_IF_FAILED : REFUSAL_ALWAYS;
}

static void judge_hidden(struct judgement *judgement, const struct policy_hide *hide, const char *host_path)
{
    enum refusal_weight weight = weigh_hidden(judgement, host_path);

    if (!hide || hide->reason == POLICY_HIDE_FLAG)
        conclude(judgement, weight, "hide", "--hide covers it");
    else if (hide->reason == POLICY_HIDE_OWN_FILE)
        conclude(judgement, is_a_glance(judgement) ? REFUSAL_ROUTINE : weight, "own-file",
                 "our state, policies and logs are hidden");
    else
        conclude(judgement, weight, "credential", "credential files are hidden");
    hint_volume(judgement, host_path, buffer_text(&judgement->refusal->target), is_a_write(judgement));
}

static bool lies_above_a_mount(const struct policy *policy, const char *folder)
{
    for (size_t index = 0; index < policy->mount_count; index++)
        if (policy->mounts[index].origin == POLICY_ORIGIN_WORKSPACE &&
            path_text_beneath(policy->mounts[index].guest_path, folder))
            return true;
    return false;
}

static enum refusal_weight weigh_missing(const struct judgement *judgement, const char *path)
{
    const char *in_home = path_text_beneath(path, judgement->home);
    const char *name = path_text_last_name(path);
    char folder[PATH_MAX];

    if (strstr(name, ".sock"))
        return REFUSAL_IF_FAILED;
    for (size_t index = 0; index < ARRAY_SIZE(probed_folders); index++)
        if (path_text_beneath(path, probed_folders[index]))
            return REFUSAL_ROUTINE;
    if (in_home && in_home[0] == '.') {
        for (size_t index = 0; index < ARRAY_SIZE(start_up_prefixes); index++)
            if (after_prefix(in_home, start_up_prefixes[index]))
                return REFUSAL_ROUTINE;
        return is_a_glance(judgement) ? REFUSAL_ROUTINE : REFUSAL_IF_FAILED;
    }
    if (strstr(path, "/.git/") || strstr(path, "/node_modules/"))
        return is_a_glance(judgement) ? REFUSAL_ROUTINE : REFUSAL_IF_FAILED;
    if ((name[0] == '.' || is_one_of(name, searched_upwards)) && path_text_join(folder, path, "..") &&
        lies_above_a_mount(&judgement->settings->policy, folder))
        return is_a_glance(judgement) ? REFUSAL_ROUTINE : REFUSAL_IF_FAILED;
    /* Libraries make a deep folder by trying it first, and then its parents. */
    bool may_retry = strcmp(judgement->event->operation, "modify") == 0;
    return is_a_glance(judgement) || may_retry ? REFUSAL_IF_FAILED : REFUSAL_ALWAYS;
}

/* Whether a folder is in the guest's own scratch space, and not merely on the way to something that it is shown. */
static bool is_guests_own(const struct policy *policy, const char *folder)
{
    const struct policy_mount *around = policy_mount_of(policy, folder);

    if (!around || around->origin == POLICY_ORIGIN_VOLUME)
        return true;
    for (size_t index = 0; index < policy->mount_count; index++)
        if (path_text_beneath(policy->mounts[index].guest_path, folder))
            return false;
    return is_one_of(around->guest_path, scratch_folders);
}

/* Whether the call would have worked on the host. If so, `path` becomes what it needs: the file, or else its folder. */
static bool host_would_allow(const struct judgement *judgement, char path[static PATH_MAX])
{
    const char *operation = judgement->event->operation;
    struct stat status;

    if (!is_a_write(judgement))
        return access(path, is_a_glance(judgement) ? F_OK : strcmp(operation, "exec") == 0 ? X_OK : R_OK) == 0;
    if (stat(path, &status) == 0 && (S_ISDIR(status.st_mode) || strcmp(operation, "write") == 0))
        return access(path, W_OK) == 0;
    return path_text_go_up(path) && access(path, W_OK) == 0;
}

/* `passage` is a folder that the path enters and leaves again by "..", or "". */
static void hint_missing(struct judgement *judgement, char path[static PATH_MAX], const char *passage)
{
    const struct policy_mount *mount = policy_mount_of(&judgement->settings->policy, path);
    bool is_shown = mount && mount->kind == POLICY_MOUNT_HOST && mount->origin != POLICY_ORIGIN_HOME;
    char prefix[PATH_MAX];

    /* A program or a library is of no use without the rest of its installation. */
    if (!is_a_write(judgement) && !is_shown && !*passage && installation_around(path, prefix) &&
        hint_volume(judgement, prefix, prefix, false))
        return;
    /* -v cannot name a path with a colon. */
    while (strchr(path, ':'))
        path_text_go_up(path);
    if ((*passage && !path_text_beneath(passage, path) && !hint_volume(judgement, passage, passage, false)) ||
        (!is_shown && !hint_volume(judgement, path, path, is_a_write(judgement))))
        buffer_truncate(&judgement->refusal->hint, 0);
}

static void judge_missing(struct judgement *judgement)
{
    const struct policy *policy = &judgement->settings->policy;
    const char *spelled = judgement->event->target, *missing = judgement->event->detail;
    struct refusal *refusal = judgement->refusal;
    char path[PATH_MAX], folder[PATH_MAX], passage[PATH_MAX];

    if (missing[0] != '/' || access(missing, F_OK) < 0 || !path_text_join(folder, missing, "..") ||
        is_guests_own(policy, folder) || !path_text_join(path, "/", spelled))
        return;
    buffer_truncate(&refusal->target, 0);
    buffer_append_text(&refusal->target, path);

    const char *turn = strstr(spelled, "/../");
    snprintf(passage, sizeof(passage), "%.*s", turn ? (int)(turn - spelled) : 0, spelled);
    if ((turn && access(passage, X_OK) < 0) || !host_would_allow(judgement, path))
        return;

    const struct policy_hide *hide = policy_hide_above(policy, path);
    if (hide) {
        if (access(buffer_text(&refusal->target), F_OK) == 0)
            judge_hidden(judgement, hide, buffer_text(&refusal->target));
        return;
    }

    const char *in_home = path_text_beneath(missing, judgement->home);
    enum refusal_weight weight = weigh_missing(judgement, path);
    refusal->may_be_own = is_one_of(folder, scratch_folders) || (in_home && in_home[0] == '.');
    conclude(judgement, refusal->may_be_own ? MIN(weight, REFUSAL_IF_FAILED) : weight, "not-mounted",
             "it is outside the sandbox");
    hint_missing(judgement, path, passage);
}

static bool find_host_path(const struct policy *policy, const char *target, char host_path[static PATH_MAX])
{
    const struct policy_mount *mount = policy_mount_of(policy, target);

    return mount && mount->kind == POLICY_MOUNT_HOST &&
           path_text_join(host_path, mount->host_path, path_text_beneath(target, mount->guest_path));
}

void refusal_hint_show(struct buffer *hint, const struct policy *policy, const char *guest_path)
{
    AUTO_BUFFER struct buffer glob = { 0 };
    char host_path[PATH_MAX];

    if (!find_host_path(policy, guest_path, host_path))
        return;
    append_literal_glob(&glob, host_path);
    buffer_append_text(hint, "--show ");
    append_shell_word(hint, buffer_text(&glob));
}

static void judge_secret(struct judgement *judgement)
{
    if (judgement->event->number == DENIAL_MASKED)
        conclude(judgement, REFUSAL_ALWAYS, "masked", "its secrets are masked, and the change would reach the host");
    else
        conclude(judgement, is_a_glance(judgement) ? REFUSAL_IF_FAILED : REFUSAL_ALWAYS, "secret",
                 "files that hold a private key or the like are hidden");
    refusal_hint_show(&judgement->refusal->hint, &judgement->settings->policy, judgement->event->target);
}

static void judge_unseen(struct judgement *judgement)
{
    char host_path[PATH_MAX];

    if (!find_host_path(&judgement->settings->policy, judgement->event->target, host_path))
        return;
    if (judgement->event->number == DENIAL_HIDDEN && (is_a_write(judgement) || access(host_path, F_OK) == 0)) {
        judge_hidden(judgement, policy_hide_above(&judgement->settings->policy, host_path), host_path);
    } else if (strcmp(host_path, "/etc/sudoers") == 0 && strcmp(judgement->process, "sudo") == 0) {
        conclude(judgement, REFUSAL_ALWAYS, "private", "sudo serves only root here, who has no power on the host");
        hint_flag(judgement, "-u", "0");
    } else if (judgement->event->number == DENIAL_PRIVATE && access(host_path, R_OK) == 0) {
        conclude(judgement, REFUSAL_IF_FAILED, "private", "system files that not everyone may read are hidden");
        judgement->refusal->hint_shows_secrets = hint_volume(judgement, host_path, judgement->event->target, false);
    }
}

/* Whether a --tmpfs at this guest folder would cover nothing that the guest has. */
static bool is_empty_folder(const struct policy *policy, const struct policy_mount *mount, const char *folder)
{
    char host_path[PATH_MAX];

    for (size_t index = 0; index < policy->mount_count; index++)
        if (policy->mounts[index].kind != POLICY_MOUNT_FOLDER && policy->mounts[index].kind != POLICY_MOUNT_TMPFS &&
            path_text_beneath(policy->mounts[index].guest_path, folder))
            return false;
    if (mount->kind != POLICY_MOUNT_HOST)
        return true;

    const char *rest = path_text_beneath(folder, mount->guest_path);
    return !rest || !path_text_join(host_path, mount->host_path, rest) || !folder_has_entries(host_path);
}

static void judge_read_only(struct judgement *judgement)
{
    const char *target = judgement->event->target;
    const struct policy_mount *mount = policy_mount_of(&judgement->settings->policy, target);
    enum refusal_weight weight = strstr(target, "/__pycache__") ? REFUSAL_ROUTINE : REFUSAL_ALWAYS;
    char folder[PATH_MAX];

    if (!mount || mount->writes != POLICY_WRITES_REFUSED)
        return;
    if (mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_GIT_DIRECTORY) {
        bool is_refresh = strstr(target, ".git/") && strcmp(path_text_last_name(target), "index.lock") == 0;

        conclude(judgement, is_refresh ? REFUSAL_IF_FAILED : weight, "read-only", "the workspace is read-only");
        hint_flag(judgement, "--workspace-mode", "hold");
    } else if (mount->origin == POLICY_ORIGIN_TOOLCHAIN && mount->is_file) {
        conclude(judgement, weight, "read-only", "that file of a toolchain is read-only");
    } else if (mount->kind == POLICY_MOUNT_HOST && mount->origin == POLICY_ORIGIN_VOLUME) {
        conclude(judgement, weight, "read-only", "the volume is read-only");
        if (hint_volume(judgement, mount->host_path, mount->guest_path, true))
            buffer_append_text(&judgement->refusal->hint, ":rw");
    } else {
        conclude(judgement, weight, "read-only", "the root is --read-only");
        if (path_text_join(folder, target, "..") && is_empty_folder(&judgement->settings->policy, mount, folder))
            hint_flag(judgement, "--tmpfs", folder);
        else
            buffer_append_text(&judgement->refusal->hint, "--read-only=false");
    }
}

/* What the host has at that very path is the narrowest grant. A new name needs the folder around it. */
static void judge_invented(struct judgement *judgement)
{
    const char *target = judgement->event->target;
    char place[PATH_MAX];
    struct stat status;
    bool is_folder = stat(target, &status) == 0 && S_ISDIR(status.st_mode);
    bool has_hint = path_text_join(place, target, is_folder ? "." : "..") && hint_volume(judgement, place, place, true);

    if (has_hint)
        buffer_append_text(&judgement->refusal->hint, ":hold");
    conclude(judgement, strstr(target, "/__pycache__") ? REFUSAL_ROUTINE : REFUSAL_ALWAYS, "read-only",
             has_hint ? "the folders above the workspace are read-only"
                      : "the folders above the workspace are read-only; grant another folder with -v HOST:GUEST:hold");
}

/* npm looks for a newer npm before it runs a script, each time, since $HOME does not remember the last look. */
static bool is_update_check(const struct judgement *judgement)
{
    static const char *const script_runners[] = { "npm run", "npm test", "npm start", "npm ls" };

    for (size_t index = 0; index < ARRAY_SIZE(script_runners); index++)
        if (after_prefix(judgement->process, script_runners[index]))
            return after_prefix(judgement->event->target, "registry.");
    return false;
}

static void judge_network(struct judgement *judgement)
{
    const struct event *event = judgement->event;
    const char *port = strrchr(event->target, ':');
    AUTO_BUFFER struct buffer grant = { 0 };

    buffer_append_text(&grant, event->target);
    if (event->number == DENIAL_NETWORK) {
        conclude(judgement, is_update_check(judgement) ? REFUSAL_ROUTINE : REFUSAL_ALWAYS, "network",
                 "no network grant covers it");
    } else if (event->number == DENIAL_PRIVATE_ADDRESS) {
        bool needs_brackets = port && strchr(event->detail, ':') && event->detail[0] != '[';

        conclude(judgement, REFUSAL_ALWAYS, "private-address", "the name resolves to a private address");
        buffer_truncate(&grant, 0);
        buffer_format(&grant, needs_brackets ? "[%s]%s" : "%s%s", event->detail, port ? port : "");
    } else if (port && host_ports_has(judgement->host_ports, (uint16_t)strtoul(port + 1, NULL, 10))) {
        conclude(judgement, REFUSAL_IF_FAILED, "host-loopback", "the host's loopback is not the sandbox's");
    }
    hint_flag(judgement, "--allow-net", buffer_text(&grant));
}

static void judge_proxy(struct judgement *judgement)
{
    const char *status = judgement->event->detail;
    const char *reason = "the proxy (HTTPS_PROXY or HTTP_PROXY) refused; NO_PROXY lists the hosts to reach directly";

    if (strcmp(status, "0") == 0)
        reason = "the proxy (HTTPS_PROXY or HTTP_PROXY) cannot be reached, or does not speak HTTP";
    else if (strcmp(status, "407") == 0)
        reason = "the proxy wants another user name or password in HTTPS_PROXY or HTTP_PROXY";
    else if (status[0] == '5')
        reason = "the proxy (HTTPS_PROXY or HTTP_PROXY) could not reach it";
    conclude(judgement, REFUSAL_ALWAYS, "proxy", reason);
}

static void judge_unimplemented(struct judgement *judgement)
{
    const struct event *event = judgement->event;
    struct buffer *target = &judgement->refusal->target;

    judgement->refusal->operation = "call";
    if (!*event->target)
        buffer_format(target, "syscall number %" PRId64, event->number);
    if (*event->detail)
        buffer_format(target, " (%s)", event->detail);
    conclude(judgement, is_one_of(event->target, probed_syscalls) ? REFUSAL_ROUTINE : REFUSAL_IF_FAILED,
             "unimplemented", "the sandbox's kernel does not support it; see `agentsentry syscalls`");
}

static void judge_denial(struct judgement *judgement)
{
    const char *target = judgement->event->target;

    switch (judgement->event->number) {
    case DENIAL_NOT_MOUNTED:
        judge_missing(judgement);
        break;
    case DENIAL_HIDDEN:
    case DENIAL_PRIVATE:
        judge_unseen(judgement);
        break;
    case DENIAL_SECRET:
    case DENIAL_MASKED:
        judge_secret(judgement);
        break;
    case DENIAL_READ_ONLY:
        judge_read_only(judgement);
        break;
    case DENIAL_INVENTED:
        judge_invented(judgement);
        break;
    case DENIAL_PROXY:
        judge_proxy(judgement);
        break;
    case DENIAL_CAPABILITY:
        conclude(judgement, REFUSAL_IF_FAILED, "capability", "the capability was dropped");
        hint_flag(judgement, "--cap-add", after_prefix(target, "CAP_") ? after_prefix(target, "CAP_") : target);
        break;
    case DENIAL_SECCOMP:
        conclude(judgement, is_one_of(target, probed_syscalls) ? REFUSAL_ROUTINE : REFUSAL_ALWAYS, "seccomp",
                 "the seccomp profile refuses it");
        hint_flag(judgement, "--security-opt", "seccomp=unconfined");
        break;
    default:
        judge_network(judgement);
    }
}

void refusal_judge(struct refusal *refusal, const struct reported_event *reported, const struct settings *settings,
                   const char *home, struct host_ports *host_ports)
{
    struct judgement judgement = { refusal, &reported->event, reported->process, settings, home, host_ports };

    *refusal = (struct refusal){ .operation = reported->event.operation };
    buffer_append_text(&refusal->target, reported->event.target);
    if (reported->event.kind == EVENT_UNIMPLEMENTED)
        judge_unimplemented(&judgement);
    else
        judge_denial(&judgement);
}

void refusal_free(struct refusal *refusal)
{
    buffer_free(&refusal->target);
    buffer_free(&refusal->hint);
}
