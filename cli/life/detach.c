#include "cli/life/detach.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "support/say.h"

/* False once the pipe has ended. */
static bool show_messages(int messages)
{
    char text[4 * KIB];
    ssize_t size;

    while ((size = read(messages, text, sizeof(text))) > 0)
        host_write_all(STDERR_FILENO, text, size);
    return size < 0;
}

static int await_start(pid_t child, int socket, int messages)
{
    struct pollfd both[] = { { .fd = socket, .events = POLLIN }, { .fd = messages, .events = POLLIN } };
    char name[NAME_MAX + 1] = "";
    int status = 0;

    while (!both[0].revents) {
        poll(both, ARRAY_SIZE(both), -1);
        both[1].fd = show_messages(messages) ? messages : -1;
    }
    if (channel_receive(socket, name, NAME_MAX, NULL, 0) > 0) {
        puts(name);
        return finish_output(0);
    }
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        say("the launcher was killed by signal %d before the command had started", WTERMSIG(status));
    return WIFSIGNALED(status) ? EXIT_OUR_FAILURE : WEXITSTATUS(status);
}

/* Gives one end to the command, and makes ours non-blocking. */
static int make_pipe(int *reader, int *writer, const int *ours)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int make_terminal(struct detached *detached)
{
    const struct winsize size = { .ws_row = 24, .ws_col = 80 };
    int *terminal = &detached->error_stream;

    if (openpty(&detached->input, terminal, NULL, NULL, &size) < 0 || ioctl(*terminal, TIOCSCTTY, 0) < 0)
        return -1;
    detached->sources[DETACHED_OUTPUT] = detached->input;
    return fcntl(detached->input, F_SETFL, O_NONBLOCK) | fcntl(detached->input, F_SETFD, FD_CLOEXEC) |
           fcntl(*terminal, F_SETFD, FD_CLOEXEC) | dup2(*terminal, STDIN_FILENO) | dup2(*terminal, STDOUT_FILENO);
}

static int make_pipes(struct detached *detached, bool keeps_input)
{
    int *output = &detached->sources[DETACHED_OUTPUT], *errors = &detached->sources[DETACHED_ERRORS];
    AUTO_CLOSE int reader = keeps_input ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int writer = -1;

    if ((keeps_input && make_pipe(&reader, &detached->input, &detached->input) < 0) ||
        make_pipe(output, &writer, output) < 0 || make_pipe(errors, &detached->error_stream, errors) < 0)
        return -1;
    return dup2(reader, STDIN_FILENO) | dup2(writer, STDOUT_FILENO);
}

/* It keeps no descriptor of the caller's, whose reader would otherwise wait for the sandbox's end. */
static void leave_caller(struct detached *detached, const struct settings *settings, int messages)
{
    const int kept[] = { detached->parent, detached->sources[DETACHED_MESSAGES] };
    struct error error;

    setsid();
    dup2(messages, STDERR_FILENO);
    host_close_others(kept, ARRAY_SIZE(kept));
    if ((settings->force_terminal ? make_terminal(detached) : make_pipes(detached, settings->keeps_input)) >= 0)
        return;
    error_set_errno(&error, errno, "cannot make the streams of a detached run");
    _exit(say_failure(&error));
}

bool detach(struct detached *detached, const struct settings *settings, int *status)
{
    int *reader = &detached->sources[DETACHED_MESSAGES], writer, ends[2];
    struct error error;

    *detached = (struct detached){ .input = -1, .sources = { -1, -1, -1 }, .log = LOG_CLOSED };
    /* If the caller left it ignored, the host would discard the child's status. */
    signal(SIGCHLD, SIG_DFL);

    pid_t child = make_pipe(reader, &writer, reader) < 0 || channel_pair(ends) < 0 ? -1 : fork();
    if (child < 0) {
        error_set_errno(&error, errno, "cannot start a process");
        *status = say_failure(&error);
    } else if (child > 0) {
        close(writer);
        close(ends[1]);
        *status = await_start(child, ends[0], *reader);
    } else {
        detached->parent = ends[1];
        leave_caller(detached, settings, writer);
    }
    return child == 0;
}

/* A thread, so that neither a guest nor the launcher's own messages wait for the launcher's loop. */
static void *keep_log(void *argument)
{
    struct detached *detached = argument;
    struct pollfd sources[DETACHED_SOURCES];
    struct log_piece piece = { 0 };
    int open_count = 0;

    for (int index = 0; index < DETACHED_SOURCES; index++) {
        sources[index] = (struct pollfd){ .fd = detached->sources[index], .events = POLLIN };
        open_count += sources[index].fd >= 0;
    }
    while (open_count > 0) {
        poll(sources, DETACHED_SOURCES, -1);
        for (int index = 0; index < DETACHED_SOURCES; index++) {
            long size = sources[index].revents ? host_result(read(sources[index].fd, piece.bytes, sizeof(piece.bytes)))
                                               : -EAGAIN;

            piece.stream = index == DETACHED_OUTPUT ? STDOUT_FILENO : STDERR_FILENO;
            if (size > 0) {
                log_append(&detached->log, &piece, size);
            } else if (size != -EAGAIN) {
                sources[index].fd = -1;
                open_count--;
            }
        }
    }
    return NULL;
}

int detach_complete(struct detached *detached, const struct sandbox_state *state, struct error *error)
{
    int result = log_create(&detached->log, state);
    pthread_attr_t attributes;
    sigset_t all;
    char nothing;

    if (result < 0)
        return error_set_errno(error, result, "cannot keep a log in %s", state->folder);
    /* The parent reads our messages until it exits. */
    if (channel_send(detached->parent, state->name, strlen(state->name), NULL, 0, 0) == 0)
        recv(detached->parent, &nothing, 1, 0);
    close_variable(&detached->parent);

    sigfillset(&all);
    pthread_attr_init(&attributes);
    result = pthread_attr_setsigmask_np(&attributes, &all)
                 ?: pthread_create(&detached->keeper, &attributes, keep_log, detached);
    pthread_attr_destroy(&attributes);
    detached->has_keeper = result == 0;
    return result ? error_set_errno(error, result, "cannot start the thread that keeps the log") : 0;
}

void detach_end(struct detached *detached)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    close_variable(&detached->error_stream);
    if (detached->has_keeper)
        pthread_join(detached->keeper, NULL);
    log_close(&detached->log);
}
