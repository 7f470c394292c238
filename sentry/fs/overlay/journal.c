/* Writes the open layer's journal as guests work, so that their changes outlive a crash of ours. */
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/overlay/node.h"

/* Disk space is set aside in steps, so that a change that has been made can be recorded. */
#define RESERVE_STEP_BYTES ((int64_t)(64 * KIB))
#define RESERVE_LEAST_BYTES ((int64_t)(16 * KIB))
/* It is written anew once it is this long, and has doubled. That keeps it well within the smallest --disk-limit. */
#define COMPACTED_FROM_BYTES ((int64_t)(512 * KIB))

static struct wire_writer *file_request(struct holder *holder, enum file_operation operation, uint64_t layer,
                                        uint64_t number)
{
    struct wire_writer *request = gofer_request(&holder->cache->gofer, operation);

    write_u64(request, layer);
    write_u64(request, number);
    return request;
}

int layer_open_file(struct holder *holder, uint64_t layer, uint64_t number, int flags)
{
    write_u32(file_request(holder, FILE_LAYER_OPEN, layer, number), (uint32_t)flags);
    return gofer_call_for_fd(&holder->cache->gofer);
}

int layer_create_file(struct holder *holder, uint64_t number)
{
    return reserve_take(&holder->cache->disk.reserve, 0, 1)
               ?: layer_open_file(holder, holder->may.layer, number, O_RDWR | O_CREAT);
}

void layer_remove_file(struct holder *holder, uint64_t number)
{
    file_request(holder, FILE_LAYER_REMOVE, holder->may.layer, number);
    gofer_call(&holder->cache->gofer, NULL);
}

static void set_length(struct holder *holder, int64_t length)
{
    holder->cache->disk.bookkeeping += (uint64_t)(length - holder->journal.length);
    holder->journal.length = length;
}

static int append(struct holder *holder, const void *bytes, size_t size)
{
    struct overlay_journal *journal = &holder->journal;
    long count = host_result(pwrite(journal->fd, bytes, size, journal->length));

    /* The next attempt overwrites a part that was written. */
    if (count < (long)size)
        return count < 0 ? (int)count : -ENOSPC;
    set_length(holder, journal->length + count);
    return 0;
}

void journal_close(struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;

    close_variable(&journal->fd);
    set_length(holder, 0);
    journal->durable_length = journal->reserved_length = journal->compact_length = 0;
}

/* It asks early, so that a guest that has filled the disk can still remove what it wrote. */
static int reserve_room(const struct task *task, struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;
    int64_t room = journal->reserved_length - journal->length;

    if (room >= RESERVE_STEP_BYTES)
        return 0;
    if (task && reserve_take(&holder->cache->disk.reserve, (uint64_t)(2 * RESERVE_STEP_BYTES - MAX(room, 0)), 0) < 0)
        return -ENOSPC;
    int result = (int)host_result(fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, journal->length, 2 * RESERVE_STEP_BYTES));
    if (result == -ENOSPC || result == -EDQUOT)
        return room < RESERVE_LEAST_BYTES ? result : 0;
    /* Some filesystems cannot reserve. There a failed write waits in `unwritten`, and stops later changes. */
    journal->reserved_length = journal->length + 2 * RESERVE_STEP_BYTES;
    return 0;
}

/* If it fails, the old journal goes on. */
static void compact(struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;
    AUTO_CLOSE int fd = layer_open_file(holder, holder->may.layer, JOURNAL_DRAFT_NUMBER, O_RDWR | O_CREAT);
    long length = fd < 0 ? fd : journal_compact(journal->fd, fd);

    journal->compact_length = journal->length;
    if (length >= 0 && journal->durable_length && fdatasync(fd) < 0)
        length = -errno;
    if (length >= 0)
        file_request(holder, FILE_LAYER_PROMOTE, holder->may.layer, JOURNAL_DRAFT_NUMBER);
    if (length < 0 || gofer_call(&holder->cache->gofer, NULL) < 0) {
        layer_remove_file(holder, JOURNAL_DRAFT_NUMBER);
        return;
    }
    bool was_durable = journal->durable_length > 0;
    journal_close(holder);
    journal->fd = take_fd(&fd);
    set_length(holder, length);
    journal->compact_length = length;
    journal->durable_length = was_durable ? length : 0;
}

int journal_flush(struct holder *holder)
{
    struct buffer *unwritten = &holder->journal.unwritten;
    int result = unwritten->failed ? -EIO : unwritten->size ? append(holder, unwritten->data, unwritten->size) : 0;

    if (result == 0)
        buffer_truncate(unwritten, 0);
    return result;
}

int journal_prepare(struct task *task, struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;
    const struct journal_header header = journal_new_header();

    if (journal->fd < 0 &&
        (journal->fd = layer_open_file(holder, holder->may.layer, JOURNAL_NUMBER, O_RDWR | O_CREAT)) < 0)
        return take_fd(&journal->fd);
    if (journal->length > MAX(COMPACTED_FROM_BYTES, 2 * journal->compact_length) && !journal->unwritten.size &&
        (uint64_t)journal->length <= holder->cache->disk.reserve.last_room)
        compact(holder);
    int result = reserve_room(task, holder);
    if (result == 0 && !journal->length)
        result = append(holder, &header, sizeof header);
    if (result == 0)
        result = journal_flush(holder);
    return result < 0 || !task ? result : disk_check_bookkeeping(&holder->cache->disk, task);
}

void journal_commit(struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;
    struct wire_writer *frame = &journal->frame;

    if (frame->size <= sizeof(struct journal_frame))
        return;
    INVARIANT(!frame->failed);
    journal_frame_end(frame);
    if (journal->unwritten.size || journal->unwritten.failed || append(holder, frame->data, frame->size) < 0)
        buffer_append(&journal->unwritten, frame->data, frame->size);
    frame->size = 0;
    journal_frame_begin(frame);
}

int journal_sync(struct holder *holder)
{
    struct overlay_journal *journal = &holder->journal;

    if (journal->fd < 0 || (journal->length == journal->durable_length && !journal->unwritten.size))
        return 0;
    if (!journal->durable_length) {
        journal_write_record(&journal->frame, &(struct journal_record){ JOURNAL_SYNCED });
        journal_commit(holder);
    }
    int result = journal_flush(holder);
    /* The journal may be sealed or written anew while this task waits. */
    AUTO_CLOSE int fd = result < 0 ? result : (int)host_result(fcntl(journal->fd, F_DUPFD_CLOEXEC, 0));
    int64_t length = journal->length;
    uint64_t layer = holder->may.layer;
    journal->durable_length = MAX(journal->durable_length, 1);
    if ((result = fd < 0 ? fd : disk_sync(&holder->cache->disk, fd, true)) == 0 && layer == holder->may.layer &&
        length == journal->length)
        journal->durable_length = length;
    return result;
}
