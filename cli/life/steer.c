/* agentsentry stop, wait, pause and resume. Each takes many names, and goes on after a failure. */
#include <signal.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/life/reach.h"
#include "support/say.h"
#include "support/units.h"

#define DEFAULT_GRACE "10"
/* Beyond the grace: for the launcher to write out held changes and sum them up. */
#define STOP_PATIENCE (20 * NS_PER_SECOND)

/* Returns 0, or -1 with `error`. */
typedef int action(const struct invocation *call, const char *name, uint64_t grace_ns, struct error *error);

static int for_each_name(const struct invocation *call, action *act, uint64_t grace_ns)
{
    int status = 0;

    for (size_t index = 0; index < call->operands.count; index++) {
        struct error error;

        if (act(call, call->operands.items[index], grace_ns, &error) < 0)
            status = say_failure(&error);
        fflush(stdout);
    }
    return finish_output(status);
}

/* As in Docker, a sandbox that has ended already is no failure. */
static int stop_one(const struct invocation *call, const char *name, uint64_t grace_ns, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    AUTO_CALL struct control_call stop = { 0 };
    int socket = reach_launcher(&state, name, error);
    pid_t launcher = reach_pid(socket);

    if (socket < 0 && (!state.name || state.running))
        return -1;
    if (reach_is_suspended(socket))
        kill(launcher, SIGCONT);
    if (socket >= 0 &&
        control_ask(&stop, socket, "stop", json_pack("{sf}", "grace_seconds", (double)grace_ns / NS_PER_SECOND),
                    (int64_t)grace_ns + STOP_PATIENCE) < 0) {
        if (stop.code == -ETIMEDOUT && launcher > 0 && kill(launcher, SIGKILL) == 0)
            say("the launcher of sandbox %s did not answer, and was killed", name);
        else if (stop.code != -ECONNRESET)
            return error_set(error, "%s: %s", name, stop.error.message);
        reach_await_end(name, error);
    }
    print_line("%s", name);
    return 0;
}

int command_stop(const struct invocation *call, struct error *error)
{
    uint64_t grace_ns;

    if (parse_duration(call->time ?: DEFAULT_GRACE, &grace_ns, error) < 0)
        return error_prefix(error, "bad -t");
    return for_each_name(call, stop_one, MIN(grace_ns, INT64_MAX / 4));
}

static int wait_for_one(const struct invocation *call, const char *name, uint64_t grace_ns, struct error *error)
{
    int status = reach_await_end(name, error);

    if (status >= 0)
        printf("%d\n", status);
    return MIN(status, 0);
}

int command_wait(const struct invocation *call, struct error *error)
{
    return for_each_name(call, wait_for_one, 0);
}

/* The control method has the command's name. */
static int order_one(const struct invocation *call, const char *name, uint64_t grace_ns, struct error *error)
{
    AUTO_JSON json_t *result = reach_ask(name, call->command->name, error);

    if (result)
        print_line("%s", name);
    return result ? 0 : -1;
}

int command_order(const struct invocation *call, struct error *error)
{
    return for_each_name(call, order_one, 0);
}
