/* How a sandbox's latest run ended. A launcher that is killed records nothing, and leaves its socket behind. */
#pragma once

#include "state/state.h"

#define ENDING_KILLED (-1)
#define ENDING_UNKNOWN (-2)

/* Both need the lock, and do nothing for a state that has no name. A failure only loses the status. */
void ending_forget(const struct sandbox_state *state);
void ending_record(const struct sandbox_state *state, int exit_code); /* ENDING_UNKNOWN records nothing */

/* Of a sandbox that is not running: the exit status, or one of the above. */
int ending_read(const struct sandbox_state *state);
