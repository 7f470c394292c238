/* Makes and frees the tie between a tracee and its tracer. */
#include "base/memory.h"
#include "sentry/ptrace/internal.h"
#include "sentry/signal/internal.h"

int ptrace_tie(struct task *tracer, struct task *tracee, bool seized, uint32_t options)
{
    struct ptrace_state *state = NEW(struct ptrace_state);

    if (!state)
        return -ENOMEM;
    *state = (struct ptrace_state){
        .task = task_get(tracee), .tracer = tracer, .options = options, .known_id = tracee->tid, .seized = seized
    };
    list_append(&tracer->process->tracees, &state->link);
    tracee->ptrace = state;
    return 0;
}

void ptrace_untie(struct ptrace_state *state, int signo)
{
    AUTO_TASK struct task *task = state->task;

    ptrace_resume(state, RESUME_CONTINUE, signo);
    list_remove(&state->link);
    mem_free(TAKE(task->ptrace));
    if (task->process->signals.stop_signal && !task->must_exit) {
        task->signals.must_stop = true;
        signal_interrupt(task);
    }
}

void ptrace_tell_tracer(const struct ptrace_state *state, int code, int status)
{
    signal_notify_change(state->tracer->process, state->task, code, status);
    wait_queue_wake(&state->tracer->process->child_events, WAIT_ANY);
}
