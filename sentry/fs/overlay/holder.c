/*
 * What all held overlays share: the view of sealed layers, and the open layer. Between commands the launcher seals that
 * and sends a new view, with the keys at which it may differ. The trees are then brought into line at those keys alone.
 */
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/vfs/atlas.h"
#include "sentry/vfs/notify.h"
#include "store/blob.h"

/* The longest entry that JOURNAL_SEEN has, with room to spare. */
#define SEEN_BYTES (HELD_KEY_MAX + 2 * PATH_MAX)

/* The launcher's answer. */
struct turn {
    uint64_t sealed_layer; /* or 0 */
    bool has_view;
    struct held_view view;
    struct table keys; /* its entries mean nothing */
};

static void turn_free(struct turn **turn)
{
    if (!*turn)
        return;
    held_view_close(&(*turn)->view);
    table_close(&(*turn)->keys);
    mem_free(*turn);
}

void holder_report_damage(struct holder *holder, const char *key)
{
    uint8_t storage[PATH_MAX + 16];
    struct wire_writer notice = wire_writer_on(storage, sizeof storage);

    if (holder->damage_reports >= (*key ? MOST_DAMAGE_REPORTS : 1))
        return;
    holder->damage_reports++;
    write_u32(&notice, SENTRY_DAMAGE);
    write_string(&notice, strlen(key) < PATH_MAX ? key : "");
    launcher_notify(holder->cache->kernel, &notice);
}

static const char *key_of_node(const struct overlay_node *node)
{
    const struct overlay_entry *entry = first_name(node);

    return entry ? key_of_name(entry->directory, entry->name) : node->is_raised ? "" : key_of_host(node);
}

/* A file that has no name cannot be sealed, so it must move on too. */
static bool is_carried(struct overlay_node *node)
{
    return content_is_in_open_layer(node) && (content_is_live(node) || !node->inode.attributes.nlink);
}

/* Returns a memfd of struct open_file. */
static int list_open_files(struct holder *holder)
{
    AUTO_BUFFER struct buffer list = { 0 };

    list_for_each(node, &holder->in_layer, struct overlay_node, in_layer) {
        /* Sealing may remove a file that turns out to be no change, while a guest still reads it. */
        bool may_be_mapped = content_is_in_open_layer(node) && content_may_be_mapped(node);
        if (may_be_mapped || (content_is_in_open_layer(node) && node->content->opens))
            content_readable_fd(node, true);
        /* A file that is listed keeps its node, through which its readers and mappings see a later write. */
        bool is_live = content_is_live(node),
             is_read = may_be_mapped || (node->content && node->content->opens && is_recorded(node));
        if (!is_carried(node) && !is_live && !is_read)
            continue;
        const struct open_file file = { is_carried(node) ? node->content->blob.number : 0, !is_live,
                                        is_recorded(node) && node->inode.attributes.nlink };
        const char *key = key_of_node(node);
        buffer_append(&list, &file, sizeof file);
        buffer_append(&list, key, strlen(key) + 1);
    }
    AUTO_CLOSE int fd = list.failed ? -ENOMEM : host_memfd("open files");
    int result = fd < 0 ? fd : host_write_all(fd, list.data, list.size);
    return result < 0 ? result : take_fd(&fd);
}

static int ask(struct holder *holder, enum view_occasion occasion, uint32_t command, struct turn *turn)
{
    CLEANUP(channel_fds_close) struct channel_fds fds = { 0 };
    AUTO_CLOSE int open_files = journal_flush(holder) ?: list_open_files(holder);
    struct view_answer answer = { 0 };

    turn->keys = TABLE_CLOSED;
    /* With nothing sealed, the next turn or the end of the run does it. */
    if (open_files < 0)
        return occasion == VIEW_AT_BOOT ? open_files : 0;
    int result = launcher_ask_for_view(holder->cache->kernel, occasion, command, open_files, &answer, &fds);
    turn->sealed_layer = answer.has_sealed ? holder->may.layer : 0;
    turn->has_view = result == 0 && fds.count;
    if (turn->has_view)
        result = table_open(&turn->keys, take_fd(&fds.fds[0]));
    for (size_t index = 1; result == 0 && index < fds.count; index++)
        result = held_view_add(&turn->view, take_fd(&fds.fds[index]));
    /* The old view no longer tells what is held, and there is no other. */
    if (result < 0 && occasion != VIEW_AT_BOOT)
        panic("cannot take the new view of held changes (%d); they are safe on disk", result);
    return result ?: -(int)answer.error;
}

static void open_next_layer(struct holder *holder)
{
    journal_close(holder);
    list_for_each_safe(node, &holder->in_layer, struct overlay_node, in_layer) {
        AUTO_INODE struct inode *held = inode_get(&node->inode);

        /* The launcher has done so for those that were listed, and a mapping may have gone since. */
        if (content_is_in_open_layer(node) &&
            (node->content->is_mapped || held->writers > 0 || !held->attributes.nlink))
            node->content->blob.layer++;
        else if (held->writers <= 0)
            list_remove(&node->in_layer);
        if (is_recorded(node))
            sealed_forget_links(node);
        node->is_writing = false;
    }
    holder->may.layer++;
}

static void keep_in_open_layer(struct holder *holder, struct overlay_node *node)
{
    if (journal_prepare(NULL, holder) < 0)
        return;
    node->is_writing = content_is_in_open_layer(node);
    record_presence(node);
    journal_commit(holder);
}

/* A file stays the guest's while it can write it, even if it has been applied, or another run has replaced it. */
static void keep_files_in_use(struct holder *holder, struct turn *turn)
{
    struct list waiting = { 0 };

    list_splice(&waiting, &holder->in_layer);
    for (struct overlay_node *node; (node = list_first(&waiting, struct overlay_node, in_layer));) {
        list_move_to_end(&holder->in_layer, &node->in_layer);
        if (node->inode.writers <= 0 && !(node->content && node->content->is_mapped))
            continue;
        const char *key = key_of_node(node);
        uint64_t old = *key ? held_view_find(&holder->view, key).stamp : 0;
        uint64_t new = *key ? held_view_find(&turn->view, key).stamp : 0;
        if (node->is_raised && old != new && (!new || new != turn->sealed_layer))
            keep_in_open_layer(holder, node);
    }
}

/* The directory that holds a key, if it is in the tree. Sets `name` to NULL for a root, which it then returns. */
static struct overlay_node *find_directory(const struct holder *holder, const char *key, const char **name)
{
    struct overlay_node *directory = NULL;
    char part[NAME_MAX + 1];

    list_for_each(overlay, &holder->overlays, struct overlay, in_holder)
        if (overlay->tree.mount->area == key[0])
            directory = overlay->root;
    *name = key[1] ? key + 2 : NULL;
    for (const char *slash; directory && *name && (slash = strchr(*name, '/')); *name = slash + 1) {
        *(char *)mempcpy(part, *name, MIN((size_t)(slash - *name), NAME_MAX)) = '\0';
        const struct overlay_entry *entry = overlay_find_entry(directory, part);
        directory = entry && entry->node && inode_is_directory(&entry->node->inode) ? entry->node : NULL;
    }
    return directory;
}

static bool can_adopt(const struct overlay_node *node, const struct held_entry *sealed, const struct turn *turn)
{
    const struct content *content = node->content;

    if (!held_is_present(sealed) || ((node->inode.attributes.mode ^ sealed->node.mode) & S_IFMT))
        return false;
    if (inode_is_directory(&node->inode))
        return true;
    if ((node->sealed_id ?: node->id) != sealed->node.id)
        return false;
    bool has_one_name = node->names.next == node->names.previous;
    if (!has_one_name && sealed->stamp != node->stamp && sealed->stamp != turn->sealed_layer)
        return false;
    return !content || !content->opens || content->place == CONTENT_ON_HOST || sealed->content.number;
}

static void follow_host_again(struct overlay_node *node)
{
    node->has_sealed_entries = false;
    node->added_subdirectories = 0;
    node->sealed_id = 0;
    if (node->is_invented && !node->host)
        return;
    node->follows_host = true;
    node->merges_by_name = node != overlay_of(node)->root;
    node->has_host_xattrs = node->host != NULL;
    node->host_revision = 0;
    node->inode.attributes.mtime = (struct timespec){ 0 };
}

/* False if the node is not what the view has. */
static bool bring_into_line(struct overlay_node *node, const struct held_entry *sealed, const struct turn *turn)
{
    if (is_recorded(node)) {
        node->has_sealed_entries |= node->merges_by_name || node == overlay_of(node)->root;
        node->has_every_entry = false;
        return true;
    }
    if (node->content && (node->inode.writers > 0 || node->content->is_mapped)) {
        if (can_adopt(node, sealed, turn))
            sealed_adopt(node, sealed);
        return true;
    }
    /* One that was carried on to the open layer, and has not been written since, is the sealed one again. */
    if (content_is_in_open_layer(node) && can_adopt(node, sealed, turn)) {
        layer_remove_file(holder_of(node), node->content->blob.number);
        node->content->blob.layer = 0;
    }
    if (sealed->kind == HELD_NOTHING && inode_is_directory(&node->inode)) {
        follow_host_again(node);
        return true;
    }
    if (!can_adopt(node, sealed, turn) || sealed_adopt(node, sealed) < 0)
        return false;
    /* The host's file, whose number it had, may turn up under another name. A reader that has it open must not be
     * upset. */
    if (!inode_is_directory(&node->inode) && !(node->content && node->content->opens))
        overlay_renumber(node);
    return true;
}

static void tell_watchers(struct overlay_node *directory, const char *name, const struct held_entry *old,
                          const struct held_entry *new)
{
    uint32_t mask = held_is_folder(old) || held_is_folder(new) ? IN_ISDIR : 0;

    if (new->kind == HELD_DELETED || (new->kind == HELD_NOTHING && old->kind == HELD_ADDED))
        notify_inode(&directory->inode, mask | IN_DELETE, name, 0);
    else if (old->kind == HELD_DELETED || (old->kind == HELD_NOTHING && new->kind == HELD_ADDED))
        notify_inode(&directory->inode, mask | IN_CREATE, name, 0);
    else if (!mask)
        notify_inode(&directory->inode, IN_MODIFY, name, 0);
}

/* `turn->view` is the old one by now. */
static void renew_key(struct holder *holder, const char *key, struct turn *turn)
{
    const struct held_entry sealed = held_view_find(&holder->view, key);
    const char *name;
    struct overlay_node *directory = find_directory(holder, key, &name);
    struct overlay_entry *entry = directory && name ? overlay_find_entry(directory, name) : NULL;

    base_forget_reads(holder, key);
    if (directory && !name)
        bring_into_line(directory, &sealed, turn);
    if (!directory || !name || (entry && !entry->node && entry->recorded_in == holder->may.layer))
        return;
    inode_forget_names(&directory->inode);
    if (entry && entry->node && bring_into_line(entry->node, &sealed, turn))
        entry->hides_host = true;
    else if (entry)
        sealed_drop_entry(entry);
    /* Guests may have the host's directory in use, with names in it that are about to change. */
    if (held_is_folder(&sealed))
        sealed_find_entry(directory, name, &entry);
    if (!directory->inode.watches || (sealed.stamp && sealed.stamp == turn->sealed_layer))
        return;
    const struct held_entry old = held_view_find(&turn->view, key);
    if (old.stamp != sealed.stamp || old.content.hash != sealed.content.hash)
        tell_watchers(directory, name, &old, &sealed);
}

static void lower_directory(const struct holder *holder, const char *key)
{
    const char *name;
    const struct overlay_node *directory = find_directory(holder, key, &name);
    struct overlay_entry *entry = directory && name ? overlay_find_entry(directory, name) : NULL;

    if (entry && entry->node)
        sealed_lower_directory(entry);
}

static void swap_views(struct held_view *left, struct held_view *right)
{
    for (size_t index = 0; index < HELD_MOST_TABLES; index++) {
        const struct table table = left->tables[index];
        left->tables[index] = right->tables[index];
        right->tables[index] = table;
    }
    size_t count = left->count;
    left->count = right->count;
    right->count = count;
}

static void take_view(struct holder *holder, struct turn *turn)
{
    struct kernel *kernel = holder->cache->kernel;
    struct table_row row;

    kernel_refresh_host_files(kernel);
    keep_files_in_use(holder, turn);
    swap_views(&holder->view, &turn->view);
    for (uint32_t position = 0; table_read(&turn->keys, &position, &row); position++)
        renew_key(holder, row.key, turn);
    for (uint32_t left = turn->keys.count; left > 0; left--)
        if (table_read(&turn->keys, &(uint32_t){ left - 1 }, &row))
            lower_directory(holder, row.key);
}

/* Nothing tells of a store through a mapping, so such a file is part of every layer. */
static void keep_mapped_files(struct holder *holder)
{
    struct list waiting = { 0 };

    list_splice(&waiting, &holder->in_layer);
    for (struct overlay_node *node; (node = list_first(&waiting, struct overlay_node, in_layer));) {
        list_move_to_end(&holder->in_layer, &node->in_layer);
        if (node->content && node->content->is_mapped && node->inode.attributes.nlink)
            keep_in_open_layer(holder, node);
    }
}

int holder_take_turn(struct kernel *kernel, enum view_occasion occasion, uint32_t command)
{
    struct holder *holder = kernel->holder;

    if (occasion == VIEW_AT_BOOT ? !holder->may.have_view : !holder->may.keep_content)
        return 0;
    CLEANUP(turn_free) struct turn *turn = NEW(struct turn);
    if (!turn)
        return -ENOMEM;
    if (occasion != VIEW_AT_BOOT)
        holder->may.viewed_at = clock_now(CLOCK_REALTIME);
    atlases_empty(kernel);
    int result = ask(holder, occasion, command, turn);
    if (turn->sealed_layer)
        open_next_layer(holder);
    if (turn->has_view)
        take_view(holder, turn);
    if (turn->sealed_layer)
        keep_mapped_files(holder);
    return result;
}

int holder_init(struct host_cache *cache)
{
    struct holder *holder = cache->kernel->holder = NEW(struct holder);

    if (!holder)
        return -ENOMEM;
    holder->cache = cache;
    holder->may = cache->kernel->policy->holding;
    holder->may.layer = holder->may.layer ?: 1;
    /* Node ids are the inode numbers of later runs too, so each run has its own. */
    holder->last_id = held_layer_id(held_layer_run(holder->may.layer), JOURNAL_ROOT_ID);
    holder->journal.fd = -1;
    holder->journal.frame =
        wire_writer_on(holder->may.record ? mem_alloc_raw(JOURNAL_FRAME_MAX) : NULL, JOURNAL_FRAME_MAX);
    if (!buffer_extend(&holder->key, HELD_KEY_MAX) ||
        (holder->may.record && (!holder->journal.frame.data || !buffer_extend(&holder->seen, SEEN_BYTES))))
        return -ENOMEM;
    if (holder->may.record)
        journal_frame_begin(&holder->journal.frame);
    return holder_take_turn(cache->kernel, VIEW_AT_BOOT, 0);
}

void holder_let_go(struct kernel *kernel)
{
    hash_for_each(node, &kernel->holder->linked, struct overlay_node, by_origin)
        sealed_forget_links(node);
}

void holder_destroy(struct kernel *kernel)
{
    struct holder *holder = TAKE(kernel->holder);

    journal_flush(holder);
    close_variable(&holder->journal.fd);
    buffer_free(&holder->journal.unwritten);
    mem_free(holder->journal.frame.data);
    buffer_free(&holder->key);
    buffer_free(&holder->seen);
    held_view_close(&holder->view);
    hash_destroy(&holder->linked);
    base_free_reads(holder);
    mem_free(holder);
}
