/* Which standard streams are terminals, and descriptions of them that we may make non-blocking. */
#pragma once

/* Of the streams whose bits are in `among`, the bits of those that are the same terminal as the first that is one. */
unsigned streams_find_terminal(const int streams[3], unsigned among);

/*
 * Both give a new descriptor, or -1. It has a non-blocking description of its own where that can be had: O_NONBLOCK on
 * an inherited one would reach the user's shell. The second is for output that may be a pipe or a file too.
 */
int stream_open_terminal(int fd);
int stream_open_output(int fd);
