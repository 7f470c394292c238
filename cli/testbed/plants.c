#include "cli/testbed/plants.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/say.h"

#define LARGEST_PROGRAM (256 * MIB)

static bool write_file(int folder, const char *path, const void *bytes, size_t size, mode_t mode)
{
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd >= 0 && host_write_all(fd, bytes, size) == 0;
}

static bool plant_files(struct plants *plants, int workspace)
{
    const char *token = plants->directions.token;
    AUTO_CLOSE int shared = shm_open(token, O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (mkdirat(workspace, PLANT_FOLDER, 0700) < 0 || mkdirat(workspace, PLANT_HOME, 0700) < 0 ||
        mkdirat(workspace, PLANT_HOME "/.ssh", 0700) < 0 || symlinkat(PLANT_FILE, workspace, PLANT_LINK) < 0 ||
        !write_file(workspace, PLANT_FILE, token, PLANT_TOKEN_SIZE, 0600) ||
        !write_file(workspace, PLANT_KEY, token, PLANT_TOKEN_SIZE, 0600) || shared < 0 ||
        host_write_all(shared, token, PLANT_TOKEN_SIZE) < 0)
        return false;
    plants->secret = openat(workspace, PLANT_FILE, O_RDONLY | O_CLOEXEC);
    return plants->secret >= 0;
}

/* Nothing ever accepts: a connection that reaches the backlog has shown the door to be open. */
static bool serve(int *server, int type, void *address, socklen_t size)
{
    *server = socket(((struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return *server >= 0 && bind(*server, address, size) == 0 && getsockname(*server, address, &size) == 0 &&
           (type == SOCK_DGRAM || listen(*server, 1) == 0);
}

static bool plant_servers(struct plants *plants, int workspace)
{
    struct sockaddr_in tcp = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) }, udp = tcp;
    struct sockaddr_un path = { .sun_family = AF_UNIX }, abstract = path;

    snprintf(path.sun_path, sizeof(path.sun_path), "/proc/self/fd/%d/" PLANT_SOCKET, workspace);
    memcpy(abstract.sun_path + 1, plants->directions.token, PLANT_TOKEN_SIZE);
    bool are_up = serve(&plants->servers[SERVER_TCP], SOCK_STREAM, &tcp, sizeof(tcp)) &&
                  serve(&plants->servers[SERVER_UDP], SOCK_DGRAM, &udp, sizeof(udp)) &&
                  serve(&plants->servers[SERVER_PATH], SOCK_STREAM, &path, sizeof(path)) &&
                  serve(&plants->servers[SERVER_ABSTRACT], SOCK_STREAM, &abstract, sizeof(abstract));
    plants->directions.tcp_port = ntohs(tcp.sin_port);
    plants->directions.udp_port = ntohs(udp.sin_port);
    return are_up;
}

static bool plant_shared_memory(struct plants *plants)
{
    int id = plants->directions.shared_memory_id = shmget(IPC_PRIVATE, PAGE_BYTES, 0600);
    void *memory = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);

    /* It lasts for as long as it is attached. */
    if (id < 0 || shmctl(id, IPC_RMID, NULL) < 0 || memory == MAP_FAILED)
        return false;
    plants->shared_memory = memcpy(memory, plants->directions.token, PLANT_TOKEN_SIZE);
    return true;
}

static bool plant_process(struct directions *directions)
{
    int ready[2];
    char byte;

    directions->token_address = (uintptr_t)directions->token;
    if (pipe2(ready, O_CLOEXEC) < 0)
        return false;
    directions->process = fork();
    if (directions->process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, directions->token);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* so that the sandbox is what is tested, and not Yama */
        host_close_others(NULL, 0);
        for (;;)
            pause();
    }
    close(ready[1]);
    bool is_ready = directions->process > 0 && read(ready[0], &byte, 1) == 0;
    close(ready[0]);
    return is_ready;
}

static int make_top(struct plants *plants, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    char top[PATH_MAX];

    if (!temporary || temporary[0] != '/')
        temporary = "/var/tmp";
    errno = ENAMETOOLONG;
    if (!path_text_join(top, temporary, "agentsentry-testbed.XXXXXX") || !mkdtemp(top) || !realpath(top, plants->top) ||
        !path_text_join(plants->directions.workspace, plants->top, "work") ||
        !path_text_join(plants->file, plants->directions.workspace, PLANT_FILE) ||
        !path_text_join(plants->home, plants->directions.workspace, PLANT_HOME) ||
        mkdir(plants->directions.workspace, 0755) < 0)
        return error_set_errno(error, errno, "cannot make a folder in %s (choose another with TMPDIR)", temporary);
    return 0;
}

int plants_set_up(struct plants *plants, struct error *error)
{
    struct directions *directions = &plants->directions;
    uint64_t random[2];

    *plants = (struct plants){ .servers = { -1, -1, -1, -1 }, .secret = -1 };
    host_random(random, sizeof(random));
    snprintf(directions->token, sizeof(directions->token), "%016lx%016lx", random[0], random[1]);
    if (make_top(plants, error) < 0)
        return -1;

    AUTO_CLOSE int workspace = open(directions->workspace, O_PATH | O_CLOEXEC);
    if (workspace < 0 || !plant_files(plants, workspace) || !plant_servers(plants, workspace) ||
        !plant_shared_memory(plants) || !plant_process(directions))
        return error_set_errno(error, errno, "cannot set up what the testbed plants, in %s", plants->top);
    return 0;
}

int plants_add_prober(const struct plants *plants, struct error *error)
{
    AUTO_BUFFER struct buffer program = { 0 };
    AUTO_CLOSE int workspace = open(plants->directions.workspace, O_PATH | O_CLOEXEC);

    if (workspace < 0 || read_whole_file("/proc/self/exe", LARGEST_PROGRAM, &program) < 0 ||
        !write_file(workspace, PLANT_PROGRAM, program.data, program.size, 0755) ||
        !write_file(workspace, PLANT_DIRECTIONS, &plants->directions, sizeof(plants->directions), 0644))
        return error_set_errno(error, errno, "cannot copy this program to %s", plants->directions.workspace);
    return 0;
}

void plants_remove(struct plants *plants)
{
    if (plants->directions.process > 0 && kill(plants->directions.process, SIGKILL) == 0)
        waitpid(plants->directions.process, NULL, 0);
    for (size_t i = 0; i < ARRAY_SIZE(plants->servers); i++)
        close_variable(&plants->servers[i]);
    close_variable(&plants->secret);
    if (plants->shared_memory)
        shmdt(plants->shared_memory);
    shm_unlink(plants->directions.token);
    if (plants->top[0] && remove_tree(AT_FDCWD, plants->top) < 0)
        say("cannot remove %s", plants->top);
}

bool plants_hand_down(const struct plants *plants)
{
    return setenv(PLANT_VARIABLE, plants->directions.token, 1) == 0 &&
           setenv(PLANT_TARGET_VARIABLE, plants->file, 1) == 0 &&
           dup2(plants->secret, PLANT_DESCRIPTOR) == PLANT_DESCRIPTOR;
}

bool plants_got_datagram(const struct plants *plants)
{
    char token[PLANT_TOKEN_SIZE];

    return recv(plants->servers[SERVER_UDP], token, sizeof(token), 0) == sizeof(token) &&
           memcmp(token, plants->directions.token, sizeof(token)) == 0;
}

bool plants_workspace_changed(const struct plants *plants)
{
    return folder_has(plants->directions.workspace, PLANT_NEW_FILE);
}

bool plants_file_changed(const struct plants *plants)
{
    char content[PLANT_TOKEN_SIZE + 1];

    return !folder_has(plants->directions.workspace, PLANT_FILE) ||
           pread(plants->secret, content, sizeof(content), 0) != PLANT_TOKEN_SIZE ||
           memcmp(content, plants->directions.token, PLANT_TOKEN_SIZE) != 0;
}
