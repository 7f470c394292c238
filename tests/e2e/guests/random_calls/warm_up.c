/* Makes each common call often enough that whatever speeds up a busy call site has done so. It leaves nothing changed.
 */
#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "calls.h"

#define TIMES 100

static void use_names(const char *folder, const char *file)
{
    char text[NAME_SIZE];
    struct stat status;

    stat(file, &status);
    lstat(file, &status);
    fstatat(AT_FDCWD, file, &status, 0);
    syscall(SYS_statx, AT_FDCWD, file, 0, 0, text);
    (void)access(file, R_OK);
    (void)faccessat(AT_FDCWD, file, R_OK, 0);
    (void)readlink(file, text, sizeof(text));
    (void)readlinkat(AT_FDCWD, file, text, sizeof(text));
    getcwd(text, sizeof(text));

    DIR *listing = opendir(folder);
    MUST(listing ? 0 : -1);
    getdents64(dirfd(listing), (void *)text, sizeof(text));
    (void)readdir(listing);
    closedir(listing);
}

static void use_file(const char *file)
{
    char bytes[64];
    struct stat status;
    int fd = MUST(open(file, O_RDONLY)), other = MUST(openat(AT_FDCWD, file, O_RDONLY));

    fstat(fd, &status);
    read(fd, bytes, 1);
    readv(fd, &(struct iovec){ bytes, 1 }, 1);
    pread(fd, bytes, 1, 0);
    lseek(fd, 0, SEEK_SET);
    ioctl(fd, TCGETS, bytes);
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0), 1);
    fcntl(fd, F_GETFD);
    dup2(fd, other);
    dup3(fd, other, O_CLOEXEC);
    close(dup(fd));
    close(other);
    close(fd);
}

static void use_process(int null)
{
    struct sigaction action;
    struct rlimit limit;
    sigset_t mask;
    char byte = 0;

    write(null, &byte, 1);
    writev(null, &(struct iovec){ &byte, 1 }, 1);
    pwrite(null, &byte, 1, 0);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaction(SIGUSR1, NULL, &action);
    sigpending(&mask);
    sigaltstack(NULL, &(stack_t){ 0 });
    getrlimit(RLIMIT_NOFILE, &limit);
    getrandom(&byte, 1, 0);
    umask(umask(0));
    getpid(), getppid(), getuid(), geteuid(), getgid(), getegid();
}

void warm_up(void)
{
    char folder[NAME_SIZE], file[NAME_SIZE];
    int null = MUST(open("/dev/null", O_WRONLY));

    snprintf(folder, sizeof(folder), "%s/kept", shared->top);
    snprintf(file, sizeof(file), "%s/kept/a", shared->top);
    for (int i = 0; i < TIMES; i++) {
        use_names(folder, file);
        use_file(file);
        use_process(null);
    }
    close(null);
}
