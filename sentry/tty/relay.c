#include "sentry/tty/relay.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"
#include "sentry/tty/state.h"

/* How long the rest of a stopped command's group has to tidy the screen and stop too. */
#define STOP_PATIENCE NS_PER_SECOND

enum demand {
    DEMAND_NONE,
    DEMAND_POLL,
    DEMAND_READ,
};

struct relay {
    struct tty *tty;
    int socket;
    struct loop_watch watch;
    uint32_t watched_events;
    bool is_terminal;
    enum demand demand, demand_sent; /* both until the next input arrives */
    bool owes_take, owes_suspend;
    bool is_suspended;
    struct loop_timer stop_timer;
    size_t output_before_take; /* queued in the old mode, so it goes first */
    bool input_has_ended;      /* of a pipe or a file, under -t */
    bool is_closing;           /* the user's side says no more, and reads on until we close */
};

/* False if the socket is full. Once the peer has gone, everything counts as sent. */
static bool send_message(const struct relay *relay, const uint8_t *message, size_t size)
{
    return write(relay->socket, message, size) >= 0 || errno != EAGAIN;
}

static bool send_request(const struct relay *relay, enum terminal_request request, bool flag)
{
    const uint8_t message[] = { request, flag };
    return send_message(relay, message, sizeof(message));
}

/* Sends output until only `keep` bytes are left. */
static bool send_output(struct relay *relay, size_t keep)
{
    struct tty *tty = relay->tty;
    uint8_t message[1 + TERMINAL_PAYLOAD_MAX];

    message[0] = TERMINAL_OUTPUT;
    while (tty->output.size > keep) {
        struct guest_io payload;
        guest_io_init_local(&payload, message + 1, TERMINAL_PAYLOAD_MAX);
        size_t size = ring_peek(&tty->output, &payload, MIN(tty->output.size - keep, TERMINAL_PAYLOAD_MAX));
        if (!send_message(relay, message, 1 + size))
            return false;
        relay->output_before_take -= MIN(size, relay->output_before_take);
        output_consume(tty, size);
    }
    return true;
}

static bool send_everything(struct relay *relay)
{
    const struct tty *tty = relay->tty;

    if (relay->owes_take) {
        if (!send_output(relay, tty->output.size - MIN(relay->output_before_take, tty->output.size)) ||
            !send_request(relay, TERMINAL_TAKE, tty->host_translates_newlines))
            return false;
        relay->owes_take = false;
    }
    /* Keys that raise signals must arrive even when nobody reads. */
    if (!tty->host_edits && tty->keys.size + TERMINAL_PAYLOAD_MAX <= TTY_QUEUE_BYTES)
        relay->demand = MAX(relay->demand, DEMAND_POLL);
    if (relay->demand > relay->demand_sent && !relay->input_has_ended) {
        if (!send_request(relay, TERMINAL_WANT_INPUT, relay->demand == DEMAND_READ))
            return false;
        relay->demand_sent = relay->demand;
    }
    if (!send_output(relay, 0))
        return false;
    const struct process *stopped = relay->owes_suspend ? job_control_stopped_leader(tty) : NULL;
    if (stopped && !send_request(relay, TERMINAL_SUSPEND, stopped->signals.stop_signal == SIGTSTP))
        return false;
    relay->owes_suspend = false;
    return true;
}

void relay_pump(struct relay *relay)
{
    uint32_t events = send_everything(relay) ? EPOLLIN : EPOLLOUT | (relay->is_closing ? 0 : EPOLLIN);

    if (events != relay->watched_events &&
        loop_watch(relay->tty->kernel->loop, &relay->watch, relay->socket, events) == 0)
        relay->watched_events = events;
}

/* As script does, a pipe's end is typed as Ctrl-D. */
static void type_end_of_input(struct tty *tty)
{
    if (!tty->keys.size && tty_is_canonical(tty) && ring_append(&tty->keys, &tty->mode.keys[VEOF], 1) == 0)
        input_process_keys(tty);
}

void relay_want_input(struct relay *relay, bool is_reading)
{
    if (relay->input_has_ended) {
        type_end_of_input(relay->tty);
        return;
    }
    relay->demand = MAX(relay->demand, is_reading ? DEMAND_READ : DEMAND_POLL);
    relay_pump(relay);
}

void relay_take(struct relay *relay)
{
    struct tty *tty = relay->tty;
    /* Left to the host, this also serves whoever else writes to the terminal, such as the rest of a pipeline. */
    bool translates = (tty->mode.output & (OPOST | ONLCR)) == (OPOST | ONLCR);

    if (!relay->is_terminal || (!tty->host_edits && translates == tty->host_translates_newlines))
        return;
    tty->host_edits = false;
    tty->host_translates_newlines = translates;
    relay->owes_take = true;
    relay->output_before_take = tty->output.size;
    relay_pump(relay);
}

bool relay_can_suspend(const struct relay *relay)
{
    return relay->is_terminal && !relay->tty->kernel->policy->command_is_init;
}

static void on_stop_timer(struct loop_timer *timer)
{
    struct relay *relay = container_of(timer, struct relay, stop_timer);

    relay->owes_suspend = true;
    relay_pump(relay);
}

static bool has_running_member(const struct process_group *group)
{
    list_for_each(member, &group->members, struct process, group_link)
        if (!member->is_exiting && !member->signals.stopped)
            return true;
    return false;
}

void relay_notice_stop(struct relay *relay)
{
    const struct process *leader = job_control_stopped_leader(relay->tty);

    if (!leader || relay->is_suspended)
        return;
    bool must_wait = has_running_member(leader->group);
    if (!must_wait || !relay->stop_timer.armed)
        loop_timer_set(relay->tty->kernel->loop, &relay->stop_timer, deadline_after(must_wait ? STOP_PATIENCE : 0));
}

static void receive_input(struct relay *relay, const uint8_t *bytes, size_t size, bool is_edited)
{
    struct tty *tty = relay->tty;

    relay->demand = relay->demand_sent = DEMAND_NONE;
    if (is_edited) {
        input_add_edited(tty, bytes, size);
    } else if (size == 0) {
        relay->input_has_ended = true;
        type_end_of_input(tty);
    } else if (ring_append(&tty->keys, bytes, size) == 0) {
        input_process_keys(tty);
    }
    relay_notice_stop(relay);
}

static void receive(struct relay *relay, uint8_t type, const uint8_t *payload, size_t size)
{
    struct terminal_size window;

    if (type == TERMINAL_KEYS || type == TERMINAL_EDITED) {
        receive_input(relay, payload, size, type == TERMINAL_EDITED);
    } else if (type == TERMINAL_RESIZE && size == sizeof(window)) {
        memcpy(&window, payload, sizeof(window));
        tty_resize(relay->tty, window);
    } else if (type == TERMINAL_STOP) {
        relay->is_suspended = true;
        job_control_signal(relay->tty, SIGSTOP);
    } else if (type == TERMINAL_CONTINUE) {
        relay->is_suspended = false;
        job_control_resume(relay->tty);
        job_control_signal(relay->tty, SIGWINCH);
    }
}

static void on_ready(struct loop_watch *watch, uint32_t events)
{
    struct relay *relay = container_of(watch, struct relay, watch);
    uint8_t message[1 + TERMINAL_PAYLOAD_MAX];

    long size = host_result(read(relay->socket, message, sizeof(message)));
    if (size > 0) {
        receive(relay, message[0], message + 1, size - 1);
    } else if (size != -EAGAIN) {
        relay->is_closing = true;
        tty_hang_up(relay->tty);
    }
    relay_pump(relay);
    if (relay->is_closing && !relay->tty->output.size)
        relay_close(relay);
}

static int greet(struct relay *relay)
{
    struct tty *tty = relay->tty;
    struct terminal_hello hello;

    if (read(relay->socket, &hello, sizeof(hello)) != sizeof(hello))
        return -EPROTO;
    if (hello.has_mode)
        tty->mode = hello.mode;
    tty->mode.control = (tty->mode.control & ~(CSIZE | PARENB)) | CS8 | CREAD;
    tty->size = hello.size;
    tty->host_edits = relay->is_terminal = hello.is_terminal;
    relay->watched_events = EPOLLIN;
    return loop_watch(tty->kernel->loop, &relay->watch, relay->socket, EPOLLIN);
}

int relay_open(struct kernel *kernel, int socket, struct tty **terminal, struct file **slave)
{
    struct relay *relay = NEW(struct relay);

    int result = relay ? tty_new(kernel, kernel->policy->identity.uid, &relay->tty) : -ENOMEM;
    if (result < 0) {
        close(socket);
        mem_free(relay);
        return result;
    }
    relay->socket = socket;
    relay->watch.ready = on_ready;
    relay->stop_timer.expired = on_stop_timer;
    relay->tty->relay = relay;
    result = greet(relay);
    if (result == 0)
        result = slave_open_by_name(NULL, relay->tty, O_RDWR, slave);
    if (result < 0) {
        relay_close(relay);
        return result;
    }
    relay_pump(relay);
    *terminal = tty_get(relay->tty);
    return 0;
}

void relay_close(struct relay *relay)
{
    struct tty *tty = relay->tty;

    tty->relay = NULL;
    tty_hang_up(tty);
    loop_unwatch(tty->kernel->loop, &relay->watch);
    loop_timer_cancel(tty->kernel->loop, &relay->stop_timer);
    close(relay->socket);
    mem_free(relay);
    tty_put(tty);
}
