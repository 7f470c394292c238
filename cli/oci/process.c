#include "cli/oci/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/oci/rootfs.h"
#include "policy/capability.h"
#include "support/files.h"

#define DEFAULT_UMASK 022
#define MOST_GROUPS 65536

/* As the specification asks, a name that we do not know grants nothing and is no error. */
static int read_capability_set(const json_t *capabilities, const char *key, uint64_t *set, struct error *error)
{
    AUTO_STRINGS struct strings names = { 0 };

    if (config_strings(capabilities, key, &names, error) < 0)
        return -1;
    for (int capability = 0; capability < CAPABILITY_COUNT; capability++)
        *set |= (uint64_t)strings_contain(&names, capability_name(capability)) << capability;
    return 0;
}

/* The effective set does not outlive the execve that starts the program. */
static int read_capabilities(const json_t *given, struct policy_identity *identity, struct error *error)
{
    uint64_t permitted = 0;

    if (read_capability_set(given, "bounding", &identity->capabilities, error) < 0 ||
        read_capability_set(given, "permitted", &permitted, error) < 0 ||
        read_capability_set(given, "inheritable", &identity->inheritable_capabilities, error) < 0 ||
        read_capability_set(given, "ambient", &identity->ambient_capabilities, error) < 0)
        return -1;
    identity->withheld_capabilities = ~permitted;
    return 0;
}

static int read_user(const json_t *user, struct policy_identity *identity, struct error *error)
{
    int mask = DEFAULT_UMASK;
    const json_t *groups;

    if (config_unpack(user, "process.user", error, "{s?i}", "umask", &mask) < 0 ||
        config_id(json_object_get(user, "uid"), "process.user.uid", &identity->uid, error) < 0 ||
        config_id(json_object_get(user, "gid"), "process.user.gid", &identity->gid, error) < 0 ||
        json_read_list(user, "additionalGids", &groups, error) < 0)
        return -1;
    identity->umask = (uint32_t)mask & ACCESSPERMS;
    identity->group_count = json_array_size(groups);
    if (identity->group_count > MOST_GROUPS)
        return error_set(error, "process.user.additionalGids has more than %d groups", MOST_GROUPS);
    identity->groups = mem_alloc_array(identity->group_count + 1, sizeof *identity->groups);
    if (!identity->groups)
        return error_set(error, "out of memory");
    for (size_t i = 0; i < identity->group_count; i++) {
        if (config_id(json_array_get(groups, i), "each of additionalGids", &identity->groups[i], error) < 0)
            return -1;
    }
    return 0;
}

static int read_environment(struct oci_process *process, const json_t *given, const char *rootfs, struct error *error)
{
    AUTO_STRINGS struct strings variables = { 0 };
    bool has_home = false;

    if (config_strings(given, "env", &variables, error) < 0)
        return -1;
    for (size_t i = 0; i < variables.count; i++) {
        if (!strchr(variables.items[i], '='))
            return error_set(error, "process.env has an entry that is not NAME=VALUE");
        const char *home = after_prefix(variables.items[i], "HOME=");
        has_home = home ? *home != '\0' : has_home;
    }
    strings_set_variables(&process->environment, strings_list(&variables));
    if (!has_home) {
        AUTO_FREE char *home = rootfs_home_of(rootfs, process->command.identity.uid);
        strings_set_variable(&process->environment, "HOME", strlen("HOME"), home ? home : "/");
    }
    process->command.environment = strings_list(&process->environment);
    return process->environment.failed ? error_set(error, "out of memory") : 0;
}

int oci_process_read(struct oci_process *process, const json_t *given, const char *rootfs, struct error *error)
{
    struct command *command = &process->command;
    int wants_terminal = false;
    int no_new_privileges = false;

    if (config_unpack(given, "process", error, "{ss s?b s?b}", "cwd", &command->directory, "terminal", &wants_terminal,
                      "noNewPrivileges", &no_new_privileges) < 0 ||
        config_strings(given, "args", &process->arguments, error) < 0 ||
        read_user(json_object_get(given, "user"), &command->identity, error) < 0 ||
        read_capabilities(json_object_get(given, "capabilities"), &command->identity, error) < 0)
        return -1;
    if (process->arguments.count == 0)
        return error_set(error, "process.args is empty; name the program to run");
    if (command->directory[0] != '/')
        return error_set(error, "process.cwd must be an absolute path");
    command->arguments = strings_list(&process->arguments);
    command->has_identity = true;
    command->identity.no_new_privileges = no_new_privileges;
    process->wants_terminal = wants_terminal;
    process->rows = (unsigned short)json_integer_value(config_at(given, "consoleSize", "height"));
    process->columns = (unsigned short)json_integer_value(config_at(given, "consoleSize", "width"));
    return read_environment(process, given, rootfs, error);
}

void oci_process_free(struct oci_process *process)
{
    strings_free(&process->arguments);
    strings_free(&process->environment);
    mem_free(process->command.identity.groups);
}

/* Through a descriptor, as its path may be too long for an address. */
static int send_master(int master, const char *socket_path)
{
    AUTO_CLOSE int place = open(socket_path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char name[] = "/dev/ptmx";

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path_of_fd(place).text);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return channel_send(fd, name, strlen(name), &master, 1, 0);
}

int oci_process_take_console(const struct oci_process *process, const char *socket_path, struct error *error)
{
    const struct winsize size = { .ws_row = process->rows, .ws_col = process->columns };
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    AUTO_CLOSE int slave =
        master < 0 || unlockpt(master) < 0 ? -1 : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0)
        return error_set_errno(error, errno, "cannot make a terminal");
    int result = send_master(master, socket_path);
    if (result < 0)
        return error_set_errno(error, result, "cannot send the terminal to --console-socket %s", socket_path);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(slave, fd);
    return 0;
}

int write_pid_file(const char *path, pid_t pid, struct error *error)
{
    char text[16];
    int result = path ? replace_file(path, text, (size_t)snprintf(text, sizeof text, "%d", pid)) : 0;

    return result < 0 ? error_set_errno(error, result, "cannot write --pid-file %s", path) : 0;
}
