/* Seccomp user notification: receiving calls, answering them, and moving slow ones into a ptrace stop. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/host.h"
#include "platform/internal.h"
#include "platform/notify/flags.h"

/* The host walks its list of unanswered notifications on every call, and a thread on it cannot be frozen. */
#define MOST_UNANSWERED 24
#define SWEEP_PERIOD (25 * NS_PER_MS)

static int ask(struct platform *platform, unsigned long request, void *argument)
{
    return (int)host_result(ioctl(platform->notify.listener.fd, request, argument));
}

void listener_wake_synchronously(struct platform *platform, bool wanted)
{
    if (platform->notify.can_wake_synchronously && platform->notify.wakes_synchronously != wanted) {
        ask(platform, SECCOMP_IOCTL_NOTIF_SET_FLAGS, (void *)(wanted ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0));
        platform->notify.wakes_synchronously = wanted;
    }
}

/* It fails only if the thread has been killed, which is reported elsewhere. */
static void reply(struct platform_thread *thread, long result, uint32_t flags)
{
    struct platform *platform = thread->platform;
    struct seccomp_notif_resp response = { .id = thread->notification.id, .val = result, .flags = flags };
    bool is_in_host = !thread->has_posted, stays_awake = platform->spell.spinner.is_active;

    listener_forget(thread);
    thread->state = THREAD_RUNNING;
    thread->resident.is_knocking = false;
    if (!is_in_host)
        return;
    listener_wake_synchronously(platform, !stays_awake && placement_take_seat(thread));
    ask(platform, SECCOMP_IOCTL_NOTIF_SEND, &response);
    listener_wake_synchronously(platform, !stays_awake);
}

void listener_answer(struct platform_thread *thread, long result)
{
    if (thread->resident.is_knocking && thread->in_guest)
        spell_note_answer(thread);
    if (thread->has_posted)
        spell_answer(thread);
    reply(thread, result, 0);
}

void listener_continue(struct platform_thread *thread)
{
    reply(thread, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

void listener_withdraw(struct platform_thread *thread)
{
    thread_send_interrupt(thread);
    reply(thread, -ERESTARTNOINTR, 0);
    thread->state = THREAD_WITHDRAWN;
}

int listener_donate(struct platform_thread *thread, int host_fd, int slot)
{
    struct seccomp_notif_addfd donation = {
        .id = thread->notification.id,
        .flags = SECCOMP_ADDFD_FLAG_SETFD,
        .srcfd = host_fd,
        .newfd = slot,
        .newfd_flags = slot < LENT_FIRST ? O_CLOEXEC : 0,
    };
    int result = ask(thread->platform, SECCOMP_IOCTL_NOTIF_ADDFD, &donation);

    return MIN(result, 0);
}

void listener_forget(struct platform_thread *thread)
{
    thread->has_posted = false;
    if (list_is_linked(&thread->unanswered)) {
        list_remove(&thread->unanswered);
        thread->platform->notify.unanswered_count--;
    }
}

void listener_hold(struct platform_thread *thread)
{
    struct platform *platform = thread->platform;

    if (platform->notify.unanswered_count == MOST_UNANSWERED)
        listener_withdraw(list_first(&platform->notify.unanswered, struct platform_thread, unanswered));
    thread->overdue = false;
    list_append(&platform->notify.unanswered, &thread->unanswered);
    platform->notify.unanswered_count++;
    if (!platform->notify.sweep.armed)
        loop_timer_set(platform->loop, &platform->notify.sweep, deadline_after(SWEEP_PERIOD));
}

static void sweep(struct loop_timer *timer)
{
    struct platform *platform = container_of(timer, struct platform, notify.sweep);

    list_for_each_safe(thread, &platform->notify.unanswered, struct platform_thread, unanswered) {
        if (thread->overdue)
            listener_withdraw(thread);
        thread->overdue = true;
    }
    if (platform->notify.unanswered_count)
        loop_timer_set(platform->loop, timer, deadline_after(SWEEP_PERIOD));
}

/* Receiving blocks when nothing is there, so it is done once for each time that the listener is ready. */
static void receive(struct loop_watch *watch, uint32_t events)
{
    struct platform *platform = container_of(watch, struct platform, notify.listener);
    struct seccomp_notif notification = { 0 };

    if (!(events & EPOLLIN) || ask(platform, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
        return;
    struct platform_thread *thread = thread_find(platform, (pid_t)notification.pid);
    if (!thread)
        return;
    if (thread->has_posted) {
        thread->has_posted = false;
        thread->notification.id = notification.id;
        return;
    }
    placement_note_trap(thread);
    thread->notification = notification;

    if (thread->interrupt_sent) {
        /* Some hosts lose the answer to such a call, and would run it twice. So it restarts without having run. */
        reply(thread, -ERESTARTNOINTR, 0);
        return;
    }
    if (thread->is_owed_answer) {
        thread->is_owed_answer = false;
        reply(thread, 0, 0);
        return;
    }
    thread->state = THREAD_NOTIFIED;

    if (thread->waiter)
        fiber_wake(thread->waiter);
}

void listener_start(struct platform *platform, int fd)
{
    spell_start(platform);
    platform->notify.sweep.expired = sweep;
    platform->notify.listener.ready = receive;
    loop_watch_hot(platform->loop, &platform->notify.listener, fd);
    platform->notify.can_wake_synchronously = platform->notify.wakes_synchronously =
        ask(platform, SECCOMP_IOCTL_NOTIF_SET_FLAGS, (void *)SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == 0;
}
