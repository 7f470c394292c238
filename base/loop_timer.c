/* The loop's timers: a pairing heap behind one timerfd. A time-out on each poll would reprogram the host's timer for
 * every trapped call; this does so only when the earliest deadline moves forward. */
#include "base/loop_internal.h"

#include <sys/timerfd.h>

/* Joins two heaps. `before` is a node's left sibling, or its parent if it is the first child. */
static struct loop_timer *meld(struct loop_timer *first, struct loop_timer *second)
{
    if (!first || !second)
        return first ? first : second;
    struct loop_timer *root = second->deadline < first->deadline ? second : first;
    struct loop_timer *child = root == first ? second : first;

    child->before = root;
    child->sibling = root->child;
    if (root->child)
        root->child->before = child;
    root->child = child;
    return root;
}

static struct loop_timer *pop_sibling(struct loop_timer **siblings)
{
    struct loop_timer *timer = *siblings;

    if (timer) {
        *siblings = timer->sibling;
        timer->sibling = timer->before = NULL;
    }
    return timer;
}

static struct loop_timer *meld_siblings(struct loop_timer *siblings)
{
    struct loop_timer *pairs = NULL, *root = NULL;

    while (siblings) {
        struct loop_timer *first = pop_sibling(&siblings);
        struct loop_timer *pair = meld(first, pop_sibling(&siblings));
        pair->sibling = pairs;
        pairs = pair;
    }
    while (pairs)
        root = meld(root, pop_sibling(&pairs));
    return root;
}

void loop_timer_cancel(struct loop *loop, struct loop_timer *timer)
{
    if (!timer->armed)
        return;
    if (timer == loop->earliest)
        loop->earliest = NULL;
    else if (timer->before->child == timer)
        timer->before->child = timer->sibling;
    else
        timer->before->sibling = timer->sibling;
    if (timer->sibling)
        timer->sibling->before = timer->before;
    loop->earliest = meld(loop->earliest, meld_siblings(timer->child));
    timer->child = timer->sibling = timer->before = NULL;
    timer->armed = false;
}

void loop_timer_set(struct loop *loop, struct loop_timer *timer, int64_t deadline)
{
    loop_timer_cancel(loop, timer);
    timer->deadline = deadline;
    timer->armed = deadline != NO_DEADLINE;
    if (timer->armed)
        loop->earliest = meld(loop->earliest, timer);
}

static void alarm_rang(struct loop_watch *watch, uint32_t events)
{
    /* Timers that keep setting themselves in the past must not starve the rest of the loop. */
    enum {
        MOST_IN_ONE_TURN = 256
    };
    struct loop *loop = container_of(watch, struct loop, alarm);
    int64_t now = monotonic_now();

    loop->alarm_deadline = NO_DEADLINE;
    for (int fired = 0; fired < MOST_IN_ONE_TURN && loop->earliest && loop->earliest->deadline <= now; fired++) {
        struct loop_timer *timer = loop->earliest;
        loop_timer_cancel(loop, timer);
        timer->expired(timer);
    }
}

int loop_timers_init(struct loop *loop)
{
    loop->alarm_deadline = NO_DEADLINE;
    loop->alarm.ready = alarm_rang;
    loop->alarm.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    /* Edge-triggered, so that it never has to be read. */
    return loop->alarm.fd < 0 ? -errno : loop_watch(loop, &loop->alarm, loop->alarm.fd, EPOLLIN | EPOLLET);
}

void loop_timers_arm(struct loop *loop)
{
    if (!loop->earliest || loop->earliest->deadline >= loop->alarm_deadline)
        return;
    loop->alarm_deadline = loop->earliest->deadline;
    struct itimerspec when = { .it_value = ns_to_timespec(MAX(loop->alarm_deadline, 1)) };
    int result = timerfd_settime(loop->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
    INVARIANT(result == 0);
}
