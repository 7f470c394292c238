#include "launcher/services.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/listing.h"
#include "gofer/protocol/launcher.h"
#include "launcher/turns.h"
#include "support/strings.h"

#define PROC_PATH_SIZE 64

static const char *const fact_paths[HOST_FACT_COUNT] = {
    [HOST_FACT_CPUINFO] = "/proc/cpuinfo",
    [HOST_FACT_MEMINFO] = "/proc/meminfo",
    [HOST_FACT_CPUS_ONLINE] = "/sys/devices/system/cpu/online",
    [HOST_FACT_CPUS_POSSIBLE] = "/sys/devices/system/cpu/possible",
    [HOST_FACT_MMAP_MIN_ADDR] = "/proc/sys/vm/mmap_min_addr",
    [HOST_FACT_MAX_MAP_COUNT] = "/proc/sys/vm/max_map_count",
    [HOST_FACT_OVERCOMMIT_MEMORY] = "/proc/sys/vm/overcommit_memory",
    [HOST_FACT_HUGEPAGE_ENABLED] = "/sys/kernel/mm/transparent_hugepage/enabled",

};

static const char *const guest_file_names[GUEST_PROC_FILE_COUNT] = {
    [GUEST_PROC_MAPS] = "maps",
    [GUEST_PROC_SMAPS] = "smaps",
    [GUEST_PROC_SMAPS_ROLLUP] = "smaps_rollup",
    [GUEST_PROC_STAT] = "stat",
    [GUEST_PROC_PROCESS_STAT] = "../../stat",
    [GUEST_PROC_STATM] = "statm",
    [GUEST_PROC_STATUS] = "status",
    [GUEST_PROC_SCHEDSTAT] = "schedstat",
    [GUEST_PROC_MEM] = "mem",
    [GUEST_PROC_OOM_SCORE_ADJ] = "oom_score_adj",
};

struct proc_text {
    char text[4096];
};

static bool read_proc(int folder, const char *path, struct proc_text *content)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, content->text, sizeof(content->text) - 1);

    content->text[MAX(size, 0)] = '\0';
    return size > 0;
}

/* The last number on the line that `label` begins, or -1. The label begins with a newline, which no name can hold. */
static long last_number(const struct proc_text *content, const char *label)
{
    const char *line = strstr(content->text, label);
    const char *end = line ? strchr(line + 1, '\n') : NULL;

    if (!end)
        return -1;
    while (end[-1] != '\t' && end[-1] != ':')
        end--;
    return strtol(end, NULL, 10);
}

/* Opens the folder of a thread that the sentry traces and knows as `inner_tid`. The folder pins that very thread. */
static int open_traced_thread(long tid, pid_t sentry, uint32_t inner_tid)
{
    char path[PROC_PATH_SIZE];
    struct proc_text status;

    snprintf(path, sizeof(path), "/proc/%ld/task/%ld", tid, tid);

    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !read_proc(folder, "status", &status) || last_number(&status, "\nTracerPid:") != sentry)
        return -ESRCH;

    long seen_as = last_number(&status, "\nNSpid:");
    return seen_as < 0 || seen_as == inner_tid ? take_fd(&folder) : -ESRCH;
}

static long thread_of_pidfd(int pidfd)
{
    char path[PROC_PATH_SIZE];
    struct proc_text information;

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
    return read_proc(AT_FDCWD, path, &information) ? last_number(&information, "\nPid:") : -1;
}

static int search_threads(const char *pid, pid_t sentry, uint32_t inner_tid)
{
    char path[PROC_PATH_SIZE];
    struct proc_text status;
    int found = -ESRCH;

    snprintf(path, sizeof(path), "/proc/%.16s/status", pid);
    if (!read_proc(AT_FDCWD, path, &status) || last_number(&status, "\nPPid:") != sentry)
        return -ESRCH;
    snprintf(path, sizeof(path), "/proc/%.16s/task", pid);

    AUTO_LISTING DIR *threads = opendir(path);
    for (const struct dirent *entry; found < 0 && (entry = listing_next(threads));)
        if (isdigit((unsigned char)entry->d_name[0]))
            found = open_traced_thread(strtol(entry->d_name, NULL, 10), sentry, inner_tid);
    return found;
}

/* Before Linux 6.9 only a process has a pidfd, so a thread in a PID namespace has to be searched for. */
static int find_thread(pid_t sentry, uint32_t inner_tid, int pidfd)
{
    int found = open_traced_thread(pidfd >= 0 ? thread_of_pidfd(pidfd) : inner_tid, sentry, inner_tid);
    AUTO_LISTING DIR *processes = found < 0 && pidfd < 0 ? opendir("/proc") : NULL;

    for (const struct dirent *entry; found < 0 && (entry = listing_next(processes));)
        if (isdigit((unsigned char)entry->d_name[0]))
            found = search_threads(entry->d_name, sentry, inner_tid);
    return found;
}

static int open_guest_file(struct wire_reader *request, int pidfd, pid_t sentry)
{
    uint32_t inner_tid = read_u32(request);
    uint32_t file = read_u32(request);
    if (!read_finished(request) || file >= GUEST_PROC_FILE_COUNT)
        return -EPROTO;

    AUTO_CLOSE int thread = find_thread(sentry, inner_tid, pidfd);
    if (thread < 0)
        return thread;
    return (int)host_result(
        openat(thread, guest_file_names[file], (file >= GUEST_PROC_MEM ? O_RDWR : O_RDONLY) | O_CLOEXEC));
}

static int open_fact(struct wire_reader *request)
{
    uint32_t fact = read_u32(request);

    if (!read_finished(request) || fact >= HOST_FACT_COUNT)
        return -EPROTO;
    return (int)host_result(open(fact_paths[fact], O_RDONLY | O_CLOEXEC));
}

/* Only for a memfd that the sentry can read already: any other file might give it more than it has. */
static int reopen_read_only(const struct wire_reader *request, int fd)
{
    char name[16] = "";

    if (!read_finished(request) || fcntl(fd, F_GET_SEALS) < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ||
        readlink(path_of_fd(fd).text, name, sizeof(name) - 1) < 0 || !after_prefix(name, "/memfd:"))
        return -EPERM;
    return (int)host_result(open(path_of_fd(fd).text, O_RDONLY | O_CLOEXEC));
}

static int serve(uint32_t service, struct wire_reader *request, int fd, pid_t sentry)
{
    switch (service) {
    case SERVICE_GUEST_FILE:
        return open_guest_file(request, fd, sentry);
    case SERVICE_HOST_FACT:
        return open_fact(request);
    case SERVICE_READ_ONLY:
        return reopen_read_only(request, fd);
    default:
        return -EPROTO;
    }
}

bool services_answer(struct sandbox *sandbox)
{
    int socket = sandbox->processes.service_socket;
    uint8_t storage[16];
    struct channel_fds fds = { 0 };
    long size = channel_receive(socket, storage, sizeof(storage), &fds, MSG_DONTWAIT);

    if (size <= 0) {
        channel_fds_close(&fds);
        return size == -EAGAIN;
    }

    struct wire_reader request = wire_reader_on(storage, size);
    uint32_t service = read_u32(&request);
    if (service == SERVICE_VIEW) {
        bool is_answered = fds.count == 1 && turns_answer(sandbox, &request, fds.fds[0]);
        channel_fds_close(&fds);
        return is_answered;
    }
    AUTO_CLOSE int opened =
        serve(service, &request, fds.count == 1 ? fds.fds[0] : -1, sandbox->processes.of[ROLE_SENTRY].pid);
    uint32_t error = opened < 0 ? -opened : 0;

    channel_fds_close(&fds);
    return channel_send(socket, &error, sizeof(error), &opened, opened >= 0, MSG_DONTWAIT) >= 0;
}
