/*
 * Changes and describes the current folder, on the host or in a sandbox. Only `sh` starts a process.
 *
 * Each line of input is some operations with ';' between them, and is answered with a line that has only a full stop.
 * A path may start with '~'. In a file's text, ',' stands for a newline, '_' for a space and '^' for a NUL.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *shown_prefix;
static size_t top_length;

static const char *expand(const char *path, char storage[static PATH_MAX])
{
    if (*path != '~')
        return path;
    snprintf(storage, PATH_MAX, "%s%s", getenv("HOME"), path + 1);
    return storage;
}

static int put(const char *path, char *text, int flags)
{
    ssize_t size = (ssize_t)strlen(text);
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags, 0666);

    for (ssize_t at = 0; at < size; at++)
        text[at] = (char)(text[at] == ',' ? '\n' : text[at] == '_' ? ' ' : text[at] == '^' ? 0 : text[at]);
    return fd < 0 || write(fd, text, (size_t)size) != size ? -1 : close(fd);
}

/* As an editor does. */
static int save(const char *path, char *text)
{
    char draft[PATH_MAX + 8];
    struct stat old;

    snprintf(draft, sizeof draft, "%s.new", path);
    return lstat(path, &old) ?: put(draft, text, O_EXCL) ?: chmod(draft, old.st_mode & 0777) ?: rename(draft, path);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static int show_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    const char *name = path + place->base;
    char text[4096];
    ssize_t size = 0;

    if (!place->level)
        return FTW_CONTINUE;
    if (*name == '.' && strncmp(name, ".agentsentry", strlen(".agentsentry")) != 0)
        return FTW_SKIP_SUBTREE;
    if (S_ISLNK(status->st_mode)) {
        size = readlink(path, text, sizeof text);
    } else if (S_ISREG(status->st_mode)) {
        int fd = open(path, O_RDONLY);
        size = read(fd, text, sizeof text);
        close(fd);
    }
    if (size < 0 || (!S_ISDIR(status->st_mode) && size != status->st_size))
        size = sprintf(text, "UNREADABLE");
    for (ssize_t at = 0; at < size; at++)
        text[at] = (char)(text[at] == '\n' ? ',' : text[at] == ' ' ? '_' : text[at] ?: '^');
    printf("%s%s\t%o\t%.*s\t%lu\t%lu\t%ld%09ld\n", shown_prefix, path + top_length + 1, status->st_mode, (int)size,
           text, status->st_nlink, status->st_ino, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return FTW_CONTINUE;
}

/* Each line of its output is passed on after a '#'. */
static int run_script(char *script)
{
    char line[4096];

    for (char *at = script; (at = strchr(at, '_'));)
        *at = ' ';
    FILE *output = popen(script, "r"); // NOLINT(cert-env33-c): running the test's script is the point
    while (output && fgets(line, sizeof line, output))
        printf("#%.*s\n", (int)strcspn(line, "\n"), line);
    return output ? pclose(output) : -1;
}

static int perform(const char *verb, char *named, char *word)
{
    char first[PATH_MAX], second[PATH_MAX];
    const char *path = expand(named, first);

    if (!strcmp(verb, "show")) {
        shown_prefix = *named == '~' ? "~/" : "";
        top_length = strlen(path);
        return nftw(path, show_one, 16, FTW_PHYS | FTW_ACTIONRETVAL);
    }
    if (!strcmp(verb, "write") || !strcmp(verb, "append"))
        return put(path, word, *verb == 'w' ? O_TRUNC : O_APPEND);
    if (!strcmp(verb, "sh"))
        return run_script(named);
    if (!strcmp(verb, "save"))
        return save(path, word);
    if (!strcmp(verb, "mkdir"))
        return mkdir(path, 0777);
    if (!strcmp(verb, "rm"))
        return nftw(path, remove_one, 16, FTW_PHYS | FTW_DEPTH);
    if (!strcmp(verb, "mv"))
        return rename(path, expand(word, second));
    if (!strcmp(verb, "link"))
        return link(path, expand(word, second));
    if (!strcmp(verb, "symlink"))
        return symlink(word, path);
    if (!strcmp(verb, "chmod"))
        return chmod(path, (mode_t)strtol(word, NULL, 8));
    if (!strcmp(verb, "touch")) {
        const struct timespec time = { strtol(word, NULL, 10) };
        return utimensat(AT_FDCWD, path, (struct timespec[]){ time, time }, 0);
    }
    errno = EINVAL;
    return strcmp(verb, "cd") ? -1 : chdir(path);
}

int main(void)
{
    static char line[65536];

    umask(022);
    while (fgets(line, sizeof line, stdin)) {
        for (char *rest = line, *operation; (operation = strsep(&rest, ";\n"));) {
            char *verb = strtok(operation, " "), *path = verb ? strtok(NULL, " ") : NULL;

            if (path && perform(verb, path, strtok(NULL, " ") ?: "") != 0) {
                printf("! %s %s: %s\n", verb, path, strerror(errno));
                break;
            }
        }
        puts(".");
        fflush(stdout);
    }
    return 0;
}
