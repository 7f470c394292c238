#include "state/ending.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/host.h"
#include "support/files.h"

#define FILE_NAME "exit"

void ending_forget(const struct sandbox_state *state)
{
    if (state->name)
        unlinkat(state->lock, FILE_NAME, 0);
}

void ending_record(const struct sandbox_state *state, int exit_code)
{
    if (!state->name || exit_code == ENDING_UNKNOWN)
        return;

    AUTO_CLOSE int fd = openat(state->lock, FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    dprintf(fd, "%d\n", exit_code);
    unlinkat(state->lock, STATE_SOCKET, 0);
}

int ending_read(const struct sandbox_state *state)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (read_control_file(state->folder, FILE_NAME, &text) == 0 && text.size)
        return (uint8_t)strtol(text.data, NULL, 10);
    return folder_has(state->folder, STATE_SOCKET) ? ENDING_KILLED : ENDING_UNKNOWN;
}
