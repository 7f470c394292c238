/* What the host's /etc/hosts and /etc/resolv.conf say, as the launcher last told it. */
#pragma once

#include "base/buffer.h"
#include "gofer/net/dial.h"
#include "policy/net_resolv_conf.h"

struct host_names {
    struct buffer hosts; /* the text of /etc/hosts */
    struct resolv_conf conf;
    uint64_t generation; /* counts the changes of `conf` */

    int launcher; /* the socket of name_files.h, which is borrowed */
    struct fiber_mutex asking;
    bool is_awaiting_answer;
    int64_t answer_deadline;
};

/* Asks the launcher. If it is held up, what it said last stands. */
void host_names_refresh(struct job *job);

/* Adds the addresses that /etc/hosts gives for the name. */
void host_names_find(const struct host_names *names, const char *name, struct address_list *list);
