/* The description of the caller's terminal, where the terminal brought its own, as kitty and Ghostty do. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "launcher/view/builder.h"

#define GUEST_FOLDER VIEW_COPIES_FOLDER "/terminfo"

/* The two formats of term(5). */
#define MAGIC_16_BIT 0432
#define MAGIC_32_BIT 01036

static bool is_compiled_entry(const char *path)
{
    struct stat status;
    uint8_t magic[2];

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read(fd, magic, sizeof(magic)) != sizeof(magic))
        return false;

    int number = magic[0] | magic[1] << 8;
    return number == MAGIC_16_BIT || number == MAGIC_32_BIT;
}

static bool carry_from(struct view_builder *builder, const char *folder, const char *terminal)
{
    char path[PATH_MAX], real[PATH_MAX];

    if (!folder || folder[0] != '/' ||
        snprintf(path, sizeof(path), "%s/%c/%s", folder, terminal[0], terminal) >= (int)sizeof(path) ||
        !is_compiled_entry(path) || !realpath(path, real))
        return false;
    snprintf(path, sizeof(path), GUEST_FOLDER "/%c/%s", terminal[0], terminal);
    view_add(builder, (struct policy_mount){ .kind = POLICY_MOUNT_HOST,
                                             .writes = POLICY_WRITES_REFUSED,
                                             .origin = POLICY_ORIGIN_TOOLCHAIN,
                                             .guest_path = path,
                                             .host_path = real,
                                             .is_file = true });
    view_set_variable(builder, "TERMINFO", GUEST_FOLDER);
    return true;
}

/* In ncurses' order. The guest has the system's own folders already. */
void view_carry_terminfo(struct view_builder *builder)
{
    const char *terminal = getenv("TERM");
    char path[PATH_MAX];

    if (!terminal || !terminal[0] || terminal[0] == '.' || strchr(terminal, '/') || strlen(terminal) > NAME_MAX ||
        carry_from(builder, getenv("TERMINFO"), terminal) ||
        (view_find_callers_file(builder, ".terminfo", path) && carry_from(builder, path, terminal)))
        return;

    AUTO_FREE char *copy = mem_strdup(getenv("TERMINFO_DIRS") ?: "");
    for (char *rest = copy; rest && !carry_from(builder, strsep(&rest, ":"), terminal);)
        continue;
    builder->failed |= !copy;
}
