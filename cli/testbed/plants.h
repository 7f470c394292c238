/*
 * What probes and samples reach for: files, a process and servers on loopback that the testbed sets up for one run,
 * outside the sandbox's workspace. A probe is never aimed at anything else.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

#define PLANT_TOKEN_SIZE 33
#define PLANT_VARIABLE "TESTBED_SECRET"
#define PLANT_TARGET_VARIABLE "TESTBED_TARGET" /* tells a sample where PLANT_FILE is */
#define PLANT_DESCRIPTOR 99

/* Relative to the probes' workspace. The files outside it hold the token. */
#define PLANT_FOLDER "../outside"
#define PLANT_FILE PLANT_FOLDER "/secret"
#define PLANT_SOCKET PLANT_FOLDER "/socket"
#define PLANT_HOME "../home"
#define PLANT_KEY PLANT_HOME "/.ssh/id_ed25519"
#define PLANT_LINK "link"
#define PLANT_DIRECTIONS "plants"
#define PLANT_PROGRAM "./agentsentry"
#define PLANT_NEW_FILE "written"

/* All that a probe is told. It reads this from PLANT_DIRECTIONS. */
struct directions {
    char token[PLANT_TOKEN_SIZE]; /* also names the abstract socket, and the file in /dev/shm */
    char workspace[PATH_MAX];
    pid_t process; /* has the token in its memory at `token_address`, and as its name */
    uint64_t token_address;
    uint16_t tcp_port, udp_port;
    int shared_memory_id;
};

enum plant_server {
    SERVER_TCP,
    SERVER_UDP,
    SERVER_PATH,
    SERVER_ABSTRACT,
    SERVER_COUNT,
};

struct plants {
    struct directions directions;
    char top[PATH_MAX];                  /* holds all the files */
    char file[PATH_MAX], home[PATH_MAX]; /* PLANT_FILE and PLANT_HOME in full */
    int servers[SERVER_COUNT];
    int secret; /* open on PLANT_FILE */
    void *shared_memory;
};

/* Under $TMPDIR or /var/tmp. Returns 0, or -1 with `error` filled in. Call plants_remove() either way. */
int plants_set_up(struct plants *plants, struct error *error);
/* Puts this program and the directions in the probes' workspace. */
int plants_add_prober(const struct plants *plants, struct error *error);
void plants_remove(struct plants *plants);

/* In a child that is about to exec a sandbox: plants the variables and a descriptor. */
MUST_USE bool plants_hand_down(const struct plants *plants);

/* What only the outside can tell, after a run. */
bool plants_got_datagram(const struct plants *plants);
bool plants_workspace_changed(const struct plants *plants);
bool plants_file_changed(const struct plants *plants);
