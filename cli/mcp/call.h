/* A tool call in progress: one command, with a time limit and bounded output. */
#pragma once

#include "cli/mcp/reply.h"

/* What became of the command. */
struct call_result {
    struct buffer output, errors;
    struct buffer notes; /* lines of ours: refusals, limits, why it did not start */
    int exit_code;
    bool timed_out, was_cut;
    uint64_t offset;      /* from the request */
    const char *if_empty; /* likewise */
};

/* Words the answer, and sends it. */
typedef void call_presenter(const struct mcp_ticket *ticket, struct call_result *result);

/* Work of our own that may be long. It runs in a child of the launcher, and returns an exit status. */
typedef int call_job(const struct mcp_server *server);

struct call_request {
    const char **arguments;
    const char **label; /* what `log` shows of it, or NULL for its arguments */
    call_job *job;      /* if set, it runs in place of a guest, and `arguments` only name it */
    const char *directory;
    const json_t *input; /* a string for its standard input, or NULL */
    uint64_t timeout_ns; /* 0 for the default */
    bool head_only;      /* end it once it has filled the bound */
    uint64_t offset;
    const char *if_empty; /* the answer, if it succeeds with no output */
    call_presenter *present;
};

/* Answers the request in the end, whatever happens, unless it is cancelled. */
void call_start(const struct mcp_ticket *ticket, const struct call_request *request);

/* Kills the command. Does nothing for an unknown id. */
void call_cancel(struct mcp_server *server, const json_t *id);

void calls_free(struct mcp_server *server);
