/*
 * The host's /etc/resolv.conf and /etc/hosts, which the launcher reads for the net gofer, since that opens no file.
 *
 * Before each look-up the gofer sends one byte over a SOCK_SEQPACKET pair, and gets what the files say at that moment.
 * The first answer is sent unasked.
 */
#pragma once

#include "base/loop.h"
#include "policy/net_resolv_conf.h"

struct name_files_answer {
    struct resolv_conf conf;
    size_t hosts_size; /* of the copy of /etc/hosts that comes with it, as a memfd, if that file has changed */
};

struct name_files;

/* `*gofer_end` becomes the caller's. NULL when memory or descriptors run out. */
MUST_USE struct name_files *name_files_new(int *gofer_end);

/* Answers the gofer for as long as the loop lasts. Returns 0 or a negative errno. `files` may be NULL in both. */
MUST_USE int name_files_serve(struct name_files *files, struct loop *loop);
void name_files_free(struct name_files *files);
