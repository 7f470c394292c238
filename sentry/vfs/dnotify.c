/*
 * F_NOTIFY, the forerunner of inotify: a signal for each change in an open folder. It is served by an inotify instance
 * that no guest sees, whose events are thrown away as they arrive.
 */
#include <sys/inotify.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/async.h"
#include "sentry/vfs/inotify.h"

static const struct {
    uint32_t request, events;
} translations[] = {
    { DN_ACCESS, IN_ACCESS },
    { DN_MODIFY, IN_MODIFY },
    { DN_CREATE, IN_CREATE | IN_MOVED_TO },
    { DN_DELETE, IN_DELETE | IN_MOVED_FROM },
    { DN_RENAME, IN_MOVED_FROM },
    { DN_ATTRIB, IN_ATTRIB },
};

struct folder_notice {
    struct file_observer observer;
    struct waiter waiter;
    struct file *folder; /* which owns this */
    struct file *instance;
    int fd;
};

static void notice_wake(struct waiter *waiter, uint32_t events)
{
    struct folder_notice *notice = container_of(waiter, struct folder_notice, waiter);

    if (inotify_discard_events(inotify_of(notice->instance)) & IN_ALL_EVENTS)
        file_signal_owner(notice->folder, notice->fd, POLL_MSG);
}

static void notice_free(struct file_observer *observer)
{
    struct folder_notice *notice = container_of(observer, struct folder_notice, observer);

    list_remove(&observer->node);
    wait_queue_remove(&notice->waiter);
    file_put(notice->instance);
    mem_free(notice);
}

static struct folder_notice *find_notice(struct file *folder)
{
    list_for_each(observer, &folder->observers, struct file_observer, node) {
        if (observer->closing == notice_free)
            return container_of(observer, struct folder_notice, observer);
    }
    return NULL;
}

static struct folder_notice *notice_new(struct kernel *kernel, struct file *folder)
{
    struct folder_notice *notice = NEW(struct folder_notice);

    if (!notice || inotify_new(kernel, 0, &notice->instance) < 0) {
        mem_free(notice);
        return NULL;
    }
    notice->folder = folder;
    notice->observer.closing = notice_free;
    notice->waiter = (struct waiter){ .events = POLLIN, .wake = notice_wake };
    list_append(&folder->observers, &notice->observer.node);
    wait_queue_add(&inotify_of(notice->instance)->readable, &notice->waiter);
    return notice;
}

int dnotify_set(struct task *task, struct file *folder, int fd, uint32_t request)
{
    struct folder_notice *notice = find_notice(folder);
    uint32_t mask = IN_MASK_ADD | (request & DN_MULTISHOT ? 0 : IN_ONESHOT);

    if (!(request & ~DN_MULTISHOT)) {
        if (notice)
            notice_free(&notice->observer);
        return 0;
    }
    if (!inode_is_directory(folder->inode))
        return -ENOTDIR;
    if (!notice && !(notice = notice_new(task->kernel, folder)))
        return -ENOMEM;
    notice->fd = fd;
    for (size_t i = 0; i < ARRAY_SIZE(translations); i++)
        mask |= request & translations[i].request ? translations[i].events : 0;

    int status = watch_add(inotify_of(notice->instance), folder->inode, mask);
    if (status < 0 || file_owner(folder).pid != 0)
        return MIN(status, 0);
    return file_set_owner(task, folder, (struct f_owner_ex){ F_OWNER_PID, task->process->pid });
}
