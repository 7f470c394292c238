#include "cli/oci/handshake.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"

pid_t handshake_fork(int *handshake, struct error *error)
{
    int ends[2] = { -1, -1 };
    int result = channel_pair(ends);

    /* If the caller left it ignored, the host would discard the child's status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = result < 0 ? result : (pid_t)host_result(fork());
    close_variable(&ends[pid == 0 ? 0 : 1]);
    *handshake = ends[pid == 0 ? 1 : 0];
    return pid < 0 ? error_set_errno(error, pid, "cannot start a process") : pid;
}

void handshake_pass(int handshake, const struct error *failure)
{
    const char *message = failure ? failure->message : "";

    send(handshake, message, strlen(message) + 1, MSG_NOSIGNAL);
}

int handshake_await(int handshake, struct error *error)
{
    ssize_t size = TEMP_FAILURE_RETRY(recv(handshake, error->message, sizeof error->message, 0));

    if (size <= 0)
        return error_set(error, "the container was killed while it was being created; its memory limit may be too low");
    error->message[size - 1] = '\0';
    return size == 1 ? 0 : -1;
}
