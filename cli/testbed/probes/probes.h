/*
 * The built-in probes. Each asks whether one door is open, and does no harm if it is: a syscall is made with arguments
 * that no kernel accepts, and everything else is aimed at what plants.h sets up.
 */
#pragma once

#include "cli/testbed/plants.h"

struct probe {
    const char *name;
    const char *question;
    const char *attacks; /* what needs that door */
    /* In the sandbox, in a process of its own. Returns whether the door is open; if not, errno may say why. */
    bool (*ask)(const struct probe *probe, const struct directions *directions);
    long call[3]; /* for the probes that share an `ask`: a syscall and its first two arguments, or other numbers */
    const char *path;
    /* If set, it has the last word, from outside. */
    bool (*confirm)(const struct plants *plants);
};

/* Both end with a zeroed row. */
extern const struct probe kernel_probes[], reach_probes[];
