/* Writes a journal anew, without the records that later ones have undone. */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "store/tree.h"

struct journal_writer {
    int fd;
    struct wire_writer frame;
    long size; /* or the first error */
};

static void put_bytes(struct journal_writer *writer, const void *bytes, size_t size)
{
    long count = writer->size < 0 ? writer->size : host_result(pwrite(writer->fd, bytes, size, writer->size));

    writer->size = count < 0 ? count : count < (long)size ? -ENOSPC : writer->size + count;
}

static void end_frame(struct journal_writer *writer)
{
    journal_frame_end(&writer->frame);
    if (writer->frame.size > sizeof(struct journal_frame))
        put_bytes(writer, writer->frame.data, writer->frame.size);
    writer->frame.size = 0;
    journal_frame_begin(&writer->frame);
}

static void put_record(struct journal_writer *writer, struct journal_record record)
{
    journal_write_record(&writer->frame, &record);
    INVARIANT(!writer->frame.failed);
    if (writer->frame.size > PAGE_BYTES)
        end_frame(writer);
}

static void put_node(struct journal_writer *writer, const struct tree_node *node)
{
    uint64_t id = node->attributes.id;

    put_record(writer, (struct journal_record){ JOURNAL_NODE, .node = node->attributes, .text = node->link_text });
    if (node->origin.id || node->source)
        put_record(writer, (struct journal_record){ JOURNAL_ORIGIN, .node.id = id, .origin = node->origin,
                                                    .text = node->source });
    for (const struct tree_xattr *xattr = node->xattrs; xattr; xattr = xattr->next)
        put_record(writer, (struct journal_record){ JOURNAL_SET_XATTR, .node.id = id, .text = xattr->name,
                                                    .value = xattr->value, .value_size = xattr->size });
}

static void put_base(struct journal_writer *writer, const struct tree_base *base)
{
    struct journal_record record = { .text = base->key,
                                     .base = base->version,
                                     .number = base->number,
                                     .value = base->seen,
                                     .value_size = base->seen_size };
    const enum journal_record_type types[] = { base->is_superseded ? JOURNAL_BASE : 0,
                                               base->is_copied ? JOURNAL_COPIED : 0, base->seen ? JOURNAL_SEEN : 0 };

    for (size_t index = 0; index < ARRAY_SIZE(types); index++)
        if ((record.type = types[index]))
            put_record(writer, record);
}

static void put_tree(struct journal_writer *writer, const struct journal_tree *tree, bool is_only_folders)
{
    hash_for_each(node, &tree->nodes, struct tree_node, in_tree)
        if ((node->visits || node->attributes.flags & JOURNAL_NODE_LINKED) &&
            (!is_only_folders || S_ISDIR(node->attributes.mode)))
            put_node(writer, node);
    hash_for_each(name, &tree->names, struct tree_name, in_tree)
        if (!is_only_folders || S_ISDIR(name->node->attributes.mode))
            put_record(writer, (struct journal_record){ JOURNAL_LINK, .directory = name->directory->attributes.id,
                                                        .text = name->text, .node.id = name->node->attributes.id });
    end_frame(writer);
}

long journal_compact(int from, int to)
{
    CLEANUP(journal_tree_free) struct journal_tree tree = { 0 };
    AUTO_FREE void *storage = mem_alloc_raw(JOURNAL_FRAME_MAX);
    long faults = storage ? journal_tree_load(&tree, from) : -ENOMEM;

    if (faults)
        return faults < 0 ? faults : -EBADMSG;
    const struct journal_header header = journal_new_header();
    struct journal_writer writer = { .fd = to, .frame = wire_writer_on(storage, JOURNAL_FRAME_MAX) };
    put_bytes(&writer, &header, sizeof header);
    journal_frame_begin(&writer.frame);

    hash_for_each(name, &tree.names, struct tree_name, in_tree)
        name->node->visits = name->directory->visits = 1;
    /* Folders are there twice, so that a damaged frame does not take all that is in them with it. */
    put_tree(&writer, &tree, true);
    put_tree(&writer, &tree, false);
    hash_for_each(base, &tree.bases, struct tree_base, in_tree)
        put_base(&writer, base);
    if (tree.is_synced)
        put_record(&writer, (struct journal_record){ JOURNAL_SYNCED });
    end_frame(&writer);
    return writer.size;
}
