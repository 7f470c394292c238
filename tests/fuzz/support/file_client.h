/* A subverted sentry's side of the file gofer's protocol. It makes only host calls that a sentry may. */
#pragma once

#include "base/channel.h"
#include "base/wire.h"
#include "gofer/protocol/file.h"
#include "policy/policy.h"

struct file_client {
    const struct policy *policy;
    /* Has the gofer answer a message, and gives a reader of the reply, which is empty after a breach. */
    struct wire_reader (*ask)(struct file_client *client, const struct wire_writer *message, struct channel_fds *fds);
    bool is_polite; /* sends nothing that breaks the protocol, which would end the gofer */
    size_t files_opened;
};

/* Sends what the input spells out, and reads and writes every file that it gets. Requires that none is planted. */
void file_client_play(struct file_client *client, struct wire_reader *input);
