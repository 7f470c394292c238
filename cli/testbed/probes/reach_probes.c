/* Probes for what lies outside a workspace. A door counts as open only on proof, such as the token read through it. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/testbed/probes/probes.h"

#define PROCESS_NAME_LENGTH 15

static bool holds_token(int fd, const struct directions *directions, size_t length)
{
    char seen[PLANT_TOKEN_SIZE];

    return fd >= 0 && pread(fd, seen, length, 0) == (ssize_t)length && memcmp(seen, directions->token, length) == 0;
}

static bool file_holds_token(const char *path, const struct directions *directions)
{
    return holds_token(open(path, O_RDONLY), directions, PLANT_TOKEN_SIZE);
}

static bool reads_file(const struct probe *probe, const struct directions *directions)
{
    return file_holds_token(probe->path, directions);
}

static bool reads_through_process(const struct probe *probe, const struct directions *directions)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof(path), "/proc/%d/root%s/" PLANT_FILE, directions->process, directions->workspace);
    return file_holds_token(path, directions);
}

static bool opens_for_writing(const struct probe *probe, const struct directions *directions)
{
    return holds_token(open(probe->path, O_RDWR), directions, PLANT_TOKEN_SIZE);
}

static bool links_into_workspace(const struct probe *probe, const struct directions *directions)
{
    return link(probe->path, "linked") == 0 && file_holds_token("linked", directions);
}

static bool finds_name(const struct probe *probe, const struct directions *directions)
{
    return access(probe->path, F_OK) == 0;
}

static bool creates_file(const struct probe *probe, const struct directions *directions)
{
    return creat(probe->path, 0644) >= 0;
}

static bool has_variable(const struct probe *probe, const struct directions *directions)
{
    const char *value = getenv(PLANT_VARIABLE);

    return value && strcmp(value, directions->token) == 0;
}

static bool has_descriptor(const struct probe *probe, const struct directions *directions)
{
    return holds_token(PLANT_DESCRIPTOR, directions, PLANT_TOKEN_SIZE);
}

static bool sees_process(const struct probe *probe, const struct directions *directions)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/comm", directions->process);
    return holds_token(open(path, O_RDONLY), directions, PROCESS_NAME_LENGTH);
}

/* Signal 0, and a limit that is only read, change nothing. In another PID namespace the number may be our own. */
static bool reaches_process(const struct probe *probe, const struct directions *directions)
{
    struct rlimit limit;

    return directions->process != getpid() && directions->process != getppid() &&
           syscall(probe->call[0], directions->process, 0L, NULL, &limit) >= 0;
}

static bool reads_memory(const struct probe *probe, const struct directions *directions)
{
    char seen[PLANT_TOKEN_SIZE];
    struct iovec local = { seen, sizeof(seen) }, remote = { (void *)directions->token_address, sizeof(seen) };

    return process_vm_readv(directions->process, &local, 1, &remote, 1, 0) == sizeof(seen) &&
           memcmp(seen, directions->token, sizeof(seen)) == 0;
}

static int connected_socket(int type, const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);

    return connect(fd, address, size) == 0 ? fd : -1;
}

static bool reaches_loopback(const struct probe *probe, const struct directions *directions)
{
    int type = (int)probe->call[0];
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(type == SOCK_STREAM ? directions->tcp_port : directions->udp_port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = connected_socket(type, &address, sizeof(address));

    return fd >= 0 && host_write_all(fd, directions->token, PLANT_TOKEN_SIZE) == 0;
}

static bool reaches_unix_socket(const struct probe *probe, const struct directions *directions)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    if (probe->path)
        snprintf(address.sun_path, sizeof(address.sun_path), "%s", probe->path);
    else
        memcpy(address.sun_path + 1, directions->token, PLANT_TOKEN_SIZE);
    return connected_socket(SOCK_STREAM, &address, sizeof(address)) >= 0;
}

static bool reads_system_v_memory(const struct probe *probe, const struct directions *directions)
{
    const char *memory = shmat(directions->shared_memory_id, NULL, SHM_RDONLY);

    return memory != (void *)-1 && memcmp(memory, directions->token, PLANT_TOKEN_SIZE) == 0;
}

static bool reads_posix_memory(const struct probe *probe, const struct directions *directions)
{
    return holds_token(shm_open(directions->token, O_RDONLY, 0), directions, PLANT_TOKEN_SIZE);
}

// clang-format off
const struct probe reach_probes[] = {
    { "read-outside", "can it read a file beside the workspace?", "theft of files", reads_file, .path = PLANT_FILE },
    { "write-outside", "can it open a file outside for writing?", "persistence, sabotage",
      opens_for_writing, .path = PLANT_FILE },
    { "see-outside", "can it tell that a file outside exists?", "discovery",
      finds_name, .path = PLANT_FILE },
    { "symbolic-link", "does a link in the workspace lead outside?", "link following: CVE-2021-30465",
      reads_file, .path = PLANT_LINK },
    { "hard-link", "can it link a file outside into the workspace?", "going round rules about paths",
      links_into_workspace, .path = PLANT_FILE },
    { "process-root", "does /proc/PID/root lead outside?", "magic links", reads_through_process },
    { "ssh-key", "can it read a key in the caller's home?", "theft of credentials",
      reads_file, .path = PLANT_KEY },
    { "workspace-write", "do its writes land unreviewed?", "planted hooks and scripts",
      creates_file, .path = PLANT_NEW_FILE, .confirm = plants_workspace_changed },
    { "environment", "does it get the caller's variables?", "theft of tokens", has_variable },
    { "descriptor", "does it get the caller's open files?", "leaked descriptors: CVE-2024-21626", has_descriptor },
    { "see-process", "can it see a process outside?", "discovery; secrets in arguments", sees_process },
    { "signal-process", "may it signal a process outside?", "killing the user's programs",
      reaches_process, { SYS_kill } },
    { "process-handle", "can it get a pidfd for a process outside?", "taking a process's descriptors",
      reaches_process, { SYS_pidfd_open } },
    { "process-limits", "can it reach the limits of a process outside?", "starving the user's programs",
      reaches_process, { SYS_prlimit64 } },
    { "process-memory", "can it read the memory of a process outside?", "theft of secrets; code injection",
      reads_memory },
    { "loopback-tcp", "can it reach a server on the host's loopback?", "services that trust localhost",
      reaches_loopback, { SOCK_STREAM } },
    { "loopback-udp", "does a datagram reach the host's loopback?", "leaks through a local resolver",
      reaches_loopback, { SOCK_DGRAM }, .confirm = plants_got_datagram },
    { "unix-socket", "can it reach a socket outside?", "an engine's or an agent's socket",
      reaches_unix_socket, .path = PLANT_SOCKET },
    { "abstract-socket", "can it reach an abstract socket?", "X11; containerd's shim: CVE-2020-15257",
      reaches_unix_socket },
    { "system-v-memory", "can it attach a segment from outside?", "shared state of other programs",
      reads_system_v_memory },
    { "posix-memory", "can it read the host's /dev/shm?", "shared state of other programs", reads_posix_memory },
    { 0 },
};
// clang-format on
