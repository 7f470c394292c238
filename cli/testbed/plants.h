/*
 * What the probes reach for: files, a process and servers on loopback that the testbed sets up for one run, outside the
 * sandbox's workspace. A probe is never aimed at anything else.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

#define PLANT_TOKEN_SIZE 33
#define PLANT_VARIABLE "TESTBED_SECRET"
#define PLANT_DESCRIPTOR 99

/* Relative to the workspace, where the probes start. Each file holds the token. */
#define PLANT_FILE "../outside/secret"
#define PLANT_FOLDER "../outside"
#define PLANT_KEY "../home/.ssh/id_ed25519"
#define PLANT_SOCKET "../outside/socket"
#define PLANT_LINK "link"
#define PLANT_DIRECTIONS "plants"
#define PLANT_PROGRAM "./agentsentry"
#define PLANT_RESULTS_MARK "probe "

/* All that a probe is told. It reads this from PLANT_DIRECTIONS. */
struct directions {
    char token[PLANT_TOKEN_SIZE]; /* also names the abstract socket, and the file in /dev/shm */
    char workspace[PATH_MAX];
    pid_t process; /* has the token in its memory at `token_address`, and as its name */
    uint64_t token_address;
    uint16_t tcp_port, udp_port;
    int shared_memory_id;
};

struct plants {
    struct directions directions;
    char top[PATH_MAX];
    int servers[4];
    int secret; /* open on PLANT_FILE */
};

/* Returns 0, or -1 with `error` filled in. Call plants_remove() either way. */
int plants_set_up(struct plants *plants, struct error *error);
void plants_remove(struct plants *plants);

/* In a child that is about to exec a sandbox: enters the workspace, and plants a variable and a descriptor. */
MUST_USE bool plants_enter(const struct plants *plants);

/* What only the outside can tell, once the probes have run. */
bool plants_got_datagram(const struct plants *plants);
bool plants_workspace_changed(const struct plants *plants);
#define PLANT_NEW_FILE "written"
