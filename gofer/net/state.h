/* The net gofer's own state. */
#pragma once

#include "base/hash.h"
#include "base/loop.h"
#include "gofer/net/host_names.h"
#include "gofer/net/net_gofer.h"

struct net_gofer {
    const struct policy *policy;
    struct host_names names;
    struct proxy_settings proxies;
    const int *fds; /* as in struct net_gofer_config */
    size_t fd_count;

    bool takes_ids; /* it is root, and uses Unix sockets as the guest's user */
    uint32_t own_gid;

    struct loop *loop;
    int channel;
    struct loop_watch channel_watch;
    bool was_misused, is_winding_down;
    struct hash_table jobs;
    struct list cache; /* of looked-up names, the oldest first */
    size_t cache_count;
    size_t rotation; /* which name server is asked first, under `options rotate` */

    /* For whichever job is running. */
    uint8_t datagram[NET_FLOW_MESSAGE_MAX];
    uint8_t message[NET_MESSAGE_MAX];
};

/* Also for tests, which run the loop of an unconfined gofer. It borrows from `config`. Returns 0 or a negative errno.
 */
MUST_USE int net_gofer_start(struct net_gofer *gofer, const struct net_gofer_config *config);
