/*
 * The log of a detached run: the folder STATE_LOG, which its writer keeps locked. Its files are numbered, and only the
 * latest two are kept. Each is a row of pieces in Docker's framing: the stream (1 or 2), three zeros, a big-endian u32
 * size, and the bytes. Errors are negative errnos.
 */
#pragma once

#include <sys/types.h>

#include "state/state.h"

struct log_piece {
    uint8_t stream, zeros[3];
    uint32_t size; /* big-endian, for log_file.c alone */
    char bytes[32 * KIB];
};

/* A place in a log. Start it as LOG_CLOSED. */
struct log_file {
    int folder, file;
    uint64_t number;
    off_t offset;
    bool has_skipped; /* a reader fell so far behind that a file was gone; the caller's to clear */
};

#define LOG_CLOSED ((struct log_file){ .folder = -1, .file = -1 })

/* Begins a log, in place of any earlier one. */
int log_create(struct log_file *log, const struct sandbox_state *state);
/* Allocates nothing. What the disk does not take is dropped, so that a guest never waits for its log. */
void log_append(struct log_file *log, struct log_piece *piece, size_t size);

/* At the oldest output that is kept. Gives -ENOENT if the sandbox has no log. */
int log_open(struct log_file *log, const struct sandbox_state *state);
/* The size of the next piece, or 0 if there is none yet. */
size_t log_read(struct log_file *log, struct log_piece *piece);
bool log_has_writer(const struct log_file *log);

void log_close(struct log_file *log);
