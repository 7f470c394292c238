#include "base/loop_internal.h"

#include "base/host.h"
#include "base/memory.h"

static int epoll_fd(const struct loop *loop)
{
    return loop->polled[0].fd;
}

struct loop *loop_new(void)
{
    struct loop *loop = NEW(struct loop);

    if (!loop)
        return NULL;
    loop->alarm.fd = -1;
    loop->polled[0] = (struct pollfd){ .fd = epoll_create1(EPOLL_CLOEXEC), .events = POLLIN };
    if (epoll_fd(loop) < 0 || loop_timers_init(loop) < 0) {
        loop_free(loop);
        return NULL;
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    loop_fibers_free(loop);
    close_variable(&loop->alarm.fd);
    close_variable(&loop->polled[0].fd);
    mem_free(loop);
}

int loop_watch(struct loop *loop, struct loop_watch *watch, int fd, uint32_t events)
{
    struct epoll_event event = { .events = events, .data.ptr = watch };

    if (watch->active && watch->fd != fd)
        loop_unwatch(loop, watch);
    if (epoll_ctl(epoll_fd(loop), watch->active ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) < 0)
        return -errno;
    watch->fd = fd;
    watch->active = true;
    return 0;
}

void loop_unwatch(struct loop *loop, struct loop_watch *watch)
{
    if (!watch->active)
        return;
    epoll_ctl(epoll_fd(loop), EPOLL_CTL_DEL, watch->fd, NULL);
    watch->active = false;
    for (int i = 0; i < loop->event_count; i++) {
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
    }
}

void loop_watch_hot(struct loop *loop, struct loop_watch *watch, int fd)
{
    INVARIANT(loop->hot_count < LOOP_HOT_WATCHES);
    watch->fd = fd;
    loop->hot[loop->hot_count++] = watch;
    loop->polled[loop->hot_count] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void serve_watches(struct loop *loop)
{
    loop->event_count = epoll_wait(epoll_fd(loop), loop->events, LOOP_EVENT_BATCH, 0);
    for (int i = 0; i < loop->event_count; i++) {
        struct loop_watch *watch = loop->events[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->events[i].events);
    }
    loop->event_count = 0;
}

void loop_set_prelude(struct loop *loop, struct loop_prelude *prelude)
{
    loop->prelude = prelude;
}

void loop_set_spinner(struct loop *loop, struct loop_spinner *spinner)
{
    loop->spinner = spinner;
}

static bool is_spinning(const struct loop *loop)
{
    return loop->spinner && loop->spinner->is_active;
}

/* A look at the descriptors costs about as much as an event of the spinner's, so it is put off while those come. */
static bool spin_spares_a_poll(struct loop *loop)
{
    const unsigned spins_per_poll = 8;

    return is_spinning(loop) && loop->spinner->spin(loop->spinner, list_is_empty(&loop->runnable)) &&
           ++loop->unpolled_spins % spins_per_poll != 0;
}

void loop_put_off(struct loop *loop, struct loop_chore *chore)
{
    if (!list_is_linked(&chore->link))
        list_append(&loop->chores, &chore->link);
}

static void do_chores(struct loop *loop)
{
    struct loop_chore *chore;

    while ((chore = list_first(&loop->chores, struct loop_chore, link))) {
        list_remove(&chore->link);
        chore->run(chore);
    }
}

void loop_run(struct loop *loop)
{
    static const struct timespec no_wait;

    for (loop_fibers_run(loop); !loop->stopped; loop_fibers_run(loop)) {
        do_chores(loop);
        if (spin_spares_a_poll(loop))
            continue;
        loop_timers_arm(loop);
        bool busy = is_spinning(loop) || !list_is_empty(&loop->runnable);
        if (ppoll(loop->polled, 1 + loop->hot_count, busy ? &no_wait : NULL, NULL) <= 0)
            continue;
        if (loop->prelude)
            loop->prelude->catch_up(loop->prelude, NULL);
        for (size_t i = 0; i < loop->hot_count; i++) {
            if (loop->polled[i + 1].revents)
                loop->hot[i]->ready(loop->hot[i], (uint32_t)loop->polled[i + 1].revents);
        }
        if (loop->polled[0].revents)
            serve_watches(loop);
    }
    loop->stopped = false;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}
