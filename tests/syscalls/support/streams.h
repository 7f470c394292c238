/* What the tests of pipes, polling and terminals share. Everything here works in a child too. */
#pragma once

#include <sys/types.h>

/* Writes all of the text. */
void write_text(int fd, const char *text);
/* One read must give exactly this text. */
void expect_read(int fd, const char *text);
/* The events that hold now, among `events`. */
int events_now(int fd, int events);
/* Writes to a descriptor, which it makes non-blocking, until it is full. Returns how much that took. */
size_t fill_up(int fd);
/* Waits until a process sleeps in a call. */
void await_sleep(pid_t process);
