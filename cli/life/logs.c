/* agentsentry logs. */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/life/follow.h"
#include "support/units.h"

#define IDLE_MICROSECONDS 50000

static int show_log(struct follower *follower, bool follows, struct error *error)
{
    for (;;) {
        bool may_grow = follows && log_has_writer(&follower->log);
        int result = follower_show(follower, error);

        if (result < 0 || (result == 0 && !may_grow))
            return result;
        /* As `tail -f` does, it ends once nobody reads, though there is nothing to write. */
        if (result == 0 && poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, IDLE_MICROSECONDS / 1000) > 0)
            return 0;
    }
}

int command_logs(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct follower follower = { .log = LOG_CLOSED };
    bool has_tail = call->tail && strcmp(call->tail, "all") != 0;
    uint64_t lines = 0;

    if (has_tail && parse_count(call->tail, UINT32_MAX, &lines, error) < 0)
        return error_prefix(error, "bad --tail");
    if (state_open(&state, call->id, error) < 0)
        return -1;

    struct loop *loop = loop_new();
    int result = loop ? follower_begin(&follower, &state, loop, false, error) : error_set(error, "out of memory");
    /* The last lines of a run that has just ended may still be on their way. */
    while (result == 0 && log_has_writer(&follower.log) && !state_is_running(&state))
        usleep(IDLE_MICROSECONDS / 10);
    if (result == 0 && has_tail)
        follower_keep_tail(&follower, lines);
    if (result == 0)
        result = show_log(&follower, call->follow, error);
    follower_end(&follower);
    loop_free(loop);
    return result;
}
