/* Mount points and links that the policy puts inside a volume. There are few, and the host never sees them. */
#include <string.h>

#include "base/memory.h"
#include "sentry/fs/host/volume_node.h"

/* Above any host's inode numbers. */
#define FIRST_PLACEHOLDER_INODE (UINT64_C(1) << 48)

struct placeholder {
    struct list in_volume;
    struct host_node *parent; /* a reference */
    struct host_node *self;   /* a reference: no host file, but the parent of those beneath it */
    struct attributes attributes;
    char *name, *link_text;
    struct placeholder_inode *inode; /* while there is one */
};

struct placeholder_inode {
    struct inode inode;
    struct placeholder *placeholder;
};

static struct placeholder *placeholder_of(struct inode *inode)
{
    return container_of(inode, struct placeholder_inode, inode)->placeholder;
}

static int look_up_beneath(struct task *task, struct inode *inode, const char *name, struct inode **result)
{
    return placeholder_lookup(volume_of(inode), placeholder_of(inode)->self, name, result);
}

static int list_beneath(struct task *task, struct inode *inode, struct listing *listing)
{
    return placeholder_list(volume_of(inode), placeholder_of(inode)->self, listing);
}

static int create_beneath(struct task *task, struct inode *inode, const char *name, const struct new_node *model,
                          struct inode **result)
{
    return task ? -EROFS : placeholder_create(volume_of(inode), placeholder_of(inode)->self, name, model, result);
}

static long read_link(struct task *task, struct inode *inode, char *buffer, size_t size)
{
    return host_copy_link(placeholder_of(inode)->link_text, buffer, size);
}

static void destroy_inode(struct inode *inode)
{
    placeholder_of(inode)->inode = NULL;
}

static const struct inode_ops placeholder_ops = {
    .lookup = look_up_beneath,
    .list = list_beneath,
    .create = create_beneath,
    .read_link = read_link,
    .destroy = destroy_inode,
};

static struct placeholder *find(const struct volume *volume, const struct host_node *parent, const char *name)
{
    list_for_each(placeholder, &volume->placeholders, struct placeholder, in_volume) {
        if (placeholder->parent == parent && !strcmp(placeholder->name, name))
            return placeholder;
    }
    return NULL;
}

bool placeholder_exists(const struct volume *volume, const struct host_node *parent, const char *name)
{
    return find(volume, parent, name) != NULL;
}

int placeholder_lookup(struct volume *volume, const struct host_node *parent, const char *name, struct inode **result)
{
    struct placeholder *placeholder = find(volume, parent, name);

    if (!placeholder)
        return -ENOENT;
    if (placeholder->inode) {
        *result = inode_get(&placeholder->inode->inode);
        return 0;
    }
    if (!(placeholder->inode = NEW(struct placeholder_inode)))
        return -ENOMEM;
    *result = &placeholder->inode->inode;
    inode_init(*result, &placeholder_ops, &volume->superblock, 0, 0, 0);
    (*result)->attributes = placeholder->attributes;
    placeholder->inode->placeholder = placeholder;
    return 0;
}

int placeholder_list(const struct volume *volume, const struct host_node *parent, struct listing *listing)
{
    int result = 0;

    list_for_each(placeholder, &volume->placeholders, struct placeholder, in_volume) {
        if (result == 0 && placeholder->parent == parent)
            result = listing_add(listing, placeholder->name, placeholder->attributes.ino, placeholder->attributes.mode);
    }
    return result;
}

static void free_placeholder(struct placeholder *placeholder)
{
    list_remove(&placeholder->in_volume);
    host_node_put(placeholder->parent);
    host_node_put(placeholder->self);
    mem_free(placeholder->name);
    mem_free(placeholder->link_text);
    mem_free(placeholder);
}

int placeholder_create(struct volume *volume, struct host_node *parent, const char *name, const struct new_node *model,
                       struct inode **result)
{
    if (find(volume, parent, name))
        return -EEXIST;
    struct placeholder *placeholder = NEW(struct placeholder);
    if (!placeholder)
        return -ENOMEM;
    list_append(&volume->placeholders, &placeholder->in_volume);
    placeholder->parent = host_node_get(parent);
    placeholder->self = host_node_new_unnamed(&volume->tree);
    placeholder->name = mem_strdup(name);
    placeholder->link_text = mem_strdup(S_ISLNK(model->mode) ? model->target : "");
    if (!placeholder->self || !placeholder->name || !placeholder->link_text) {
        free_placeholder(placeholder);
        return -ENOMEM;
    }
    struct timespec now = inode_now();
    placeholder->attributes = (struct attributes){
        .dev = volume->superblock.dev,
        .ino = FIRST_PLACEHOLDER_INODE + ++volume->superblock.last_ino,
        .mode = model->mode,
        .nlink = 1,
        .uid = model->uid,
        .gid = model->gid,
        .size = (int64_t)strlen(placeholder->link_text),
        .atime = now,
        .mtime = now,
        .ctime = now,
    };
    return placeholder_lookup(volume, parent, name, result);
}

void placeholders_destroy(struct volume *volume)
{
    list_for_each_safe(placeholder, &volume->placeholders, struct placeholder, in_volume)
        free_placeholder(placeholder);
}
