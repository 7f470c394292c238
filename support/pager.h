/* Long output for a terminal goes through the user's pager, as git's does. */
#pragma once

/*
 * If standard output is a terminal, sends it to $AGENTSENTRY_PAGER, $GIT_PAGER, $PAGER or less, and standard error too
 * if that is one. An empty name, or "cat", means no pager. Ask isatty() before this call.
 */
void pager_start(void);

/* In place of finish_output(), with or without a pager. Waits for the pager. That the user quit it early is no error.
 */
int pager_finish(int status);
