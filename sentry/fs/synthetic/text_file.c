/* An open generated file. */
#include "base/memory.h"
#include "sentry/fs/synthetic/synthetic.h"

#define MAX_STORED_BYTES 256

struct text_file {
    struct file file;
    struct buffer snapshot;
    bool has_snapshot;
};

int synthetic_generate(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    int error = 0;

    if (node->entry->show)
        error = node->entry->show(viewer, node, text);
    else
        buffer_append_text(text, node->entry->text);
    return !error && text->failed ? -ENOMEM : error;
}

static long text_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct text_file *open = container_of(file, struct text_file, file);

    if (offset == 0 || !open->has_snapshot) {
        buffer_truncate(&open->snapshot, 0);
        int error = synthetic_generate(task, synthetic_node_of(file->inode), &open->snapshot);
        open->has_snapshot = !error;
        if (error)
            return error;
    }
    if ((uint64_t)offset >= open->snapshot.size)
        return 0;
    return guest_io_put(to, open->snapshot.data + offset, open->snapshot.size - offset);
}

static long text_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    const struct synthetic_node *node = synthetic_node_of(file->inode);
    char text[MAX_STORED_BYTES + 1];

    if (!node->entry->store)
        return -EINVAL;
    long size = guest_io_get(from, text, MAX_STORED_BYTES);
    if (size <= 0)
        return size;
    text[text[size - 1] == '\n' ? size - 1 : size] = '\0';
    int error = node->entry->store(task, node, text);
    if (error)
        return error;
    size_t excess = guest_io_left(from);
    guest_io_skip(from, excess);
    return size + (long)excess;
}

static void text_close(struct file *file)
{
    buffer_free(&container_of(file, struct text_file, file)->snapshot);
}

static const struct file_ops text_ops = {
    .read = text_read,
    .write = text_write,
    .seekable = true,
    .destroy = text_close,
};

int synthetic_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    const struct synthetic_entry *entry = synthetic_node_of(inode)->entry;

    if (entry->open)
        return entry->open(task, inode, flags, result);
    struct text_file *open = NEW(struct text_file);
    if (!open)
        return -ENOMEM;
    file_init(&open->file, &text_ops, inode, flags);
    *result = &open->file;
    return 0;
}
