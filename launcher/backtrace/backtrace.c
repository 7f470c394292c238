#include "launcher/backtrace/backtrace.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "launcher/backtrace/unwind.h"
#include "support/libseccomp.h"

#define UNWINDER_SECONDS 1
#ifdef __SANITIZE_ADDRESS__
#define UNWINDER_HEAP_BYTES RLIM_INFINITY /* the shadow memory counts as heap */
#else
#define UNWINDER_HEAP_BYTES (256 * MIB)
#endif

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
    return setrlimit(resource, &limit);
}

/* It can allocate, write to its one socket, and exit. */
static bool confine_unwinder(void)
{
    static const int allowed[] = { SCMP_SYS(write), SCMP_SYS(exit_group), SCMP_SYS(brk), SCMP_SYS(munmap) };
    struct libseccomp seccomp;

    if (!libseccomp_open(&seccomp))
        return false;
    scmp_filter_ctx filter = seccomp.init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? lower_limit(RLIMIT_DATA, UNWINDER_HEAP_BYTES) : -1;

    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(allowed); i++)
        result = seccomp.rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    if (result == 0)
        result = seccomp.rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, SCMP_A4_32(SCMP_CMP_MASKED_EQ, -1, -1));
    return result == 0 && lower_limit(RLIMIT_CORE, 0) == 0 && seccomp.load(filter) == 0;
}

struct unwinder_config {
    struct stack_snapshot snapshot;
    struct channel_fds files;
};

static void pack_unwinder(struct parcel *parcel, const void *config)
{
    struct unwinder_config *copy = PARCEL_COPY(parcel, (const struct unwinder_config *)config, 1);

    for (size_t i = 0; i < FINDING_MOST_MODULES; i++)
        copy->snapshot.modules[i].path = NULL;
    for (size_t i = 0; i < copy->files.count; i++)
        parcel_add_fd(parcel, copy->files.fds[i]);
    parcel_link(parcel, &copy->snapshot.stack, parcel_copy(parcel, copy->snapshot.stack, copy->snapshot.stack_size));
}

static int run_unwinder(void *given)
{
    const struct unwinder_config *config = given;
    struct unwinder unwinder;

    signal(SIGALRM, SIG_DFL);
    alarm(UNWINDER_SECONDS);
    if (unwinder_prepare(&unwinder, &config->snapshot, config->files.fds)) {
        host_close_others(NULL, 0);
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        if (confine_unwinder())
            unwinder_run(&unwinder, STDIN_FILENO);
    }
    return 0;
}

const struct spawned_kind unwinder_kind = { "agentsentry-unwind", "backtrace reader", pack_unwinder, run_unwinder };

static json_t *describe_frame(const struct stack_snapshot *snapshot, struct unwound_frame *frame)
{
    bool has_module = frame->module < snapshot->module_count;

    frame->function[sizeof(frame->function) - 1] = '\0';
    return json_pack("{so so so so}", "address", json_sprintf("%#lx", frame->address), "module",
                     json_from_text(has_module ? snapshot->modules[frame->module].path : NULL), "offset",
                     has_module ? json_sprintf("%#lx", frame->offset) : json_null(), "function",
                     json_from_text(frame->function[0] ? frame->function : NULL));
}

json_t *guest_backtrace(const struct stack_snapshot *snapshot, const struct channel_fds *files)
{
    json_t *frames = json_array();
    struct unwound_frame frame;
    struct unwinder_config config = { .files.count = files->count, .snapshot.module_count = snapshot->module_count };
    AUTO_CLOSE int socket = -1;

    if (files->count != snapshot->module_count)
        return frames;
    /* The unused ends of these arrays hold what was on our stack. */
    memcpy(config.files.fds, files->fds, files->count * sizeof(int));
    memcpy(&config.snapshot, snapshot, (const char *)&snapshot->modules[files->count] - (const char *)snapshot);

    pid_t child = spawn_start(&(struct spawning){ &unwinder_kind, &config, STDERR_FILENO }, &socket);
    for (int depth = 0; depth < UNWIND_MOST_FRAMES && recv(socket, &frame, sizeof(frame), MSG_WAITALL) == sizeof(frame);
         depth++)
        json_array_append_new(frames, describe_frame(snapshot, &frame));
    close_variable(&socket);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return frames;
}
