/* agentsentry cp: the host's side of a copy runs on a fiber, beside the call that runs the other side in the sentry. */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fiber.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/life/reach.h"
#include "cli/run/signals.h"
#include "copy/host.h"
#include "review/crossing.h"
#include "support/say.h"

struct transfer {
    const char *name, *source, *target;
    bool is_outward;

    struct crossing crossing;
    struct copy_side side;
    struct loop *loop;
    struct fiber *fiber; /* NULL once it has ended */
    int stream;
    struct loop_watch stream_watch;
    struct signal_watch signals;
    struct control_call call;
    int signo; /* that has ended the copy */
    bool is_answered, is_whole, has_withheld;
};

/* What stands before and after the path. */
static const struct {
    const char *before, *after;
} wording[COPY_FAULT_COUNT] = {
    [COPY_SKIPPED] = { "left out ", ", which is no file, folder or link" },
    [COPY_SPECIAL] = { "", " is no file, folder or link" },
    [COPY_UNREADABLE] = { "cannot read ", "" },
    [COPY_UNWRITABLE] = { "cannot write ", "" },
    [COPY_TOO_DEEP] = { "left out ", ", which is inside too many folders" },
    [COPY_FOLDER_IN_THE_WAY] = { "cannot replace the folder ", " with something that is not one" },
    [COPY_FILE_IN_THE_WAY] = { "cannot replace ", " with a folder" },
    [COPY_TARGET_IS_LINK] = { "", " is a link to a folder; to copy into that folder, put a / after it" },
};

static struct transfer *transfer_of(struct copy_side *side)
{
    return container_of(side, struct transfer, side);
}

static void tell(struct copy_side *side, const struct copy_problem *problem)
{
    char cause[64];

    say("%s%s%s%s%s%s%s", wording[problem->fault].before, problem->is_remote ? transfer_of(side)->name : "",
        problem->is_remote ? ":" : "", problem->path, wording[problem->fault].after, problem->error ? ": " : "",
        problem->error ? errno_text(problem->error, cause) : "");
}

/* A file that the user has named goes as it is, as a volume of one file does. */
static int open_for_guest(struct copy_side *side, int folder, const char *name, int flags)
{
    int fd = copy_host_files.open(side, folder, name, flags);

    return fd < 0 || folder == AT_FDCWD || (flags & O_DIRECTORY)
               ? fd
               : crossing_show(&transfer_of(side)->crossing, folder, name, fd);
}

static int land_on_host(struct copy_side *side, int folder, const char *draft, const char *name)
{
    struct transfer *transfer = transfer_of(side);

    if (crossing_may_land(&transfer->crossing, folder, draft, name))
        return copy_host_files.rename(side, folder, draft, name);
    transfer->has_withheld = true;
    return copy_host_files.unlink(side, folder, draft);
}

/* What the copy is taken from, or goes over. */
static int open_crossing(struct transfer *transfer)
{
    char source[PATH_MAX];
    struct stat status;

    if (!transfer->is_outward)
        return crossing_open(&transfer->crossing, transfer->source);
    snprintf(source, sizeof(source), "%s", transfer->source);

    const char *name = basename(source);
    bool goes_inside = stat(transfer->target, &status) == 0 && S_ISDIR(status.st_mode) && strcmp(name, "..") != 0;
    AUTO_FREE char *place = mem_format(goes_inside ? "%s/%s" : "%s", transfer->target, name);
    return place ? crossing_open(&transfer->crossing, place) : -ENOMEM;
}

static void wake(struct transfer *transfer)
{
    if (transfer->fiber)
        fiber_wake(transfer->fiber);
    else if (transfer->is_answered || transfer->signo)
        loop_stop(transfer->loop);
}

/* It yields each time, so that a signal is noticed however fast the other side is. */
static long move(struct transfer *transfer, const void *from, void *to, size_t size)
{
    for (fiber_yield(transfer->loop); !transfer->signo; fiber_park(transfer->loop)) {
        long result = host_result(from ? send(transfer->stream, from, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                       : recv(transfer->stream, to, size, MSG_DONTWAIT));
        if (result != -EAGAIN || transfer->is_answered)
            return result;
    }
    return -EINTR;
}

static long send_bytes(struct copy_side *side, const void *bytes, size_t size)
{
    return move(transfer_of(side), bytes, NULL, size);
}

static long receive_bytes(struct copy_side *side, void *bytes, size_t size)
{
    return move(transfer_of(side), NULL, bytes, size);
}

static void run_host_side(void *argument)
{
    struct transfer *transfer = argument;

    if (transfer->is_outward) {
        transfer->is_whole = copy_unpack(&transfer->side, transfer->source, transfer->target);
    } else {
        transfer->is_whole = copy_pack(&transfer->side, transfer->source);
        shutdown(transfer->stream, SHUT_WR);
        copy_hear_problems(&transfer->side);
    }
    shutdown(transfer->stream, SHUT_RDWR);
    transfer->fiber = NULL;
    wake(transfer);
}

static void on_stream(struct loop_watch *watch, uint32_t events)
{
    wake(container_of(watch, struct transfer, stream_watch));
}

static void on_signal(struct signal_watch *signals, int signo, enum signal_scope scope)
{
    struct transfer *transfer = container_of(signals, struct transfer, signals);

    transfer->signo = signo;
    wake(transfer);
}

static void on_notified(struct control_call *call, const char *method, json_t *params)
{
    if (strcmp(method, "note") == 0)
        say("%s", json_text_at(params, "text", ""));
}

static void on_answered(struct control_call *call)
{
    struct transfer *transfer = container_of(call, struct transfer, call);

    transfer->is_answered = true;
    wake(transfer);
}

static int conclude(const struct transfer *transfer, struct error *error)
{
    const struct copy_side *side = &transfer->side;
    const json_t *result = transfer->call.result;
    const char *failure = result ? json_text_at(result, "error", NULL) : transfer->call.error.message;
    unsigned untold =
        MAX(side->skipped, COPY_MOST_PROBLEMS) + MAX(side->failures, COPY_MOST_PROBLEMS) - 2 * COPY_MOST_PROBLEMS;

    if (transfer->signo)
        return EXIT_SIGNAL_BASE + transfer->signo;
    if (untold)
        say("more entries were left out than those above");
    if (failure)
        return error_set(error, "%s: %s", transfer->name, failure);
    if (side->failures || transfer->has_withheld)
        return EXIT_FAILURE;
    if (transfer->is_whole && json_integer_at(result, "exit_code") == 0)
        return EXIT_SUCCESS;
    if (side->stream_error == -EPROTO)
        return error_set(error, "the sentry broke the protocol, so the copy was ended; please report this");
    say("the copy was cut short in sandbox %s", transfer->name);
    return EXIT_FAILURE;
}

static int begin(struct transfer *transfer, struct error *error)
{
    const struct spawn spawn = { .command = { .builtin = transfer->is_outward ? BUILTIN_PACK : BUILTIN_UNPACK,
                                              .arguments =
                                                  (const char *[]){ transfer->source, transfer->target, NULL } } };
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    AUTO_CLOSE int control = reach_connect(&state, transfer->name, error);
    int ends[2];

    if (control < 0 || signal_watch_begin(&transfer->signals, transfer->loop, error) < 0)
        return -1;
    if (open_crossing(transfer) < 0)
        return error_set(error, "out of memory");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, errno, "cannot make a socket");
    transfer->stream = ends[0];

    AUTO_CLOSE int far = ends[1];
    if (control_call_begin(&transfer->call, transfer->loop, take_fd(&control), "spawn", spawn_to_json(&spawn),
                           (int[]){ far, far, far }) < 0)
        return error_set(error, "%s: %s", transfer->name, transfer->call.error.message);
    if (loop_watch(transfer->loop, &transfer->stream_watch, transfer->stream, EPOLLIN | EPOLLOUT | EPOLLET) < 0 ||
        !(transfer->fiber = fiber_start(transfer->loop, run_host_side, transfer)))
        return error_set(error, "out of memory");
    return 0;
}

static int run(struct transfer *transfer, struct error *error)
{
    int status = begin(transfer, error);

    if (status == 0) {
        loop_run(transfer->loop);
        status = conclude(transfer, error);
    }
    control_call_end(&transfer->call);
    signal_watch_end(&transfer->signals, transfer->loop);
    loop_unwatch(transfer->loop, &transfer->stream_watch);
    close_variable(&transfer->stream);
    crossing_close(&transfer->crossing);
    return status;
}

/* The colon of NAME:PATH, or NULL for a host's path. A name has no slash, and does not begin with a dot. */
static const char *find_colon(const char *operand)
{
    const char *end = operand + strcspn(operand, ":/");

    return *end == ':' && end != operand && operand[0] != '.' ? end : NULL;
}

int command_copy(const struct invocation *call, struct error *error)
{
    const char *source = call->operands.items[0], *target = call->operands.items[1];
    bool is_outward = find_colon(source);
    const char *guest = is_outward ? source : target, *host = is_outward ? target : source;
    const char *colon = find_colon(guest);

    if (!colon || find_colon(host))
        return error_set(error, "exactly one of the two must be NAME:PATH; begin a host path that has a colon with ./");
    if (!*host || strcmp(host, "-") == 0)
        return error_set(error, "name a path on the host; for a stream, use `agentsentry exec NAME -- tar` or `cat`");

    AUTO_FREE char *name = mem_strndup(guest, (size_t)(colon - guest));
    const char *path = colon[1] ? colon + 1 : ".";
    struct copy_ops ops = copy_host_files;
    struct transfer transfer = {
        .name = name,
        .source = is_outward ? path : host,
        .target = is_outward ? host : path,
        .is_outward = is_outward,
        .side = { .ops = &ops, .tell = tell },
        .loop = name ? loop_new() : NULL,
        .stream = -1,
        .stream_watch.ready = on_stream,
        .signals.caught = on_signal,
        .call = { .notified = on_notified, .answered = on_answered },
    };
    if (!transfer.loop)
        return error_set(error, "out of memory or descriptors");
    if (is_outward)
        ops.rename = land_on_host;
    else
        ops.open = open_for_guest;
    ops.send = send_bytes;
    ops.receive = receive_bytes;
    /* A file past `ulimit -f` must be an error, so that its temporary is removed. */
    signal(SIGXFSZ, SIG_IGN);

    int status = run(&transfer, error);
    loop_free(transfer.loop);
    return status;
}
