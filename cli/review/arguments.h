/* The command line that the review commands share: `COMMAND [SWITCH...] [NAME] [-- PATH...]`. */
#pragma once

#include "state/state.h"

struct review_syntax {
    const char *switches[3]; /* ends with NULL */
    bool takes_name, takes_paths;
};

struct review_arguments {
    bool switches[2]; /* in the syntax's order */
    const char *name;
    char **paths; /* ends with NULL; or is NULL */
};

/* False if the command is over, with `*status`: it was asked for help, or has said what is wrong. */
bool review_parse(const struct review_syntax *syntax, int argc, char **argv, struct review_arguments *arguments,
                  int *status);
