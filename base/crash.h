/* Reports a crash of one of our processes. */
#pragma once

/* From now on a fault, an abort or a forbidden syscall prints a backtrace on standard error, under this name, and
 * ends the process with status 125. Call it before confinement. */
void crash_handler_install(const char *process_name);
/* The first backtrace calls futex(). A process whose filter will forbid that calls this before it loads the filter. */
void crash_handler_rehearse(void);
