#include "tests/fuzz/support/file_client.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "store/blob.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/planted.h"

#define SLOTS_IN_USE 8
#define MESSAGE_BYTES (16 * KIB)

/* Each letter is a field: see write_field(). */
static const char *const fields_of[FILE_OPERATION_COUNT] = {
    [FILE_BIND_ROOT] = "sm",
    [FILE_BIND] = "sb",
    [FILE_UNWATCH] = "4",
    [FILE_LOOKUP] = "sn",
    [FILE_LOOKUP_OPEN] = "sn",
    [FILE_LIST] = "L",
    [FILE_OPEN] = "sna",
    [FILE_OPEN_BATCH] = "N",
    [FILE_STATFS] = "s",
    [FILE_GET_XATTR] = "snx",
    [FILE_LIST_XATTR] = "sn",
    [FILE_WATCH] = "s",
    [FILE_CREATE] = "set44p",
    [FILE_LINK] = "snse",
    [FILE_REMOVE] = "sea",
    [FILE_RENAME] = "sesea",
    [FILE_CREATE_UNNAMED] = "ssr44",
    [FILE_CHANGE] = "sn884t44",
    [FILE_SET_XATTR] = "snxpa",
    [FILE_REMOVE_XATTR] = "snx",
    [FILE_FLUSH] = "s",
    [FILE_LAYER_PROMOTE] = "l8",
    [FILE_LAYER_OPEN] = "l8o",
    [FILE_LAYER_REMOVE] = "l8",
    [FILE_READ_COPY] = "sn8",
};

static const char *const names[] = { "",       "",       "a",   "a",    "b",      "file",    "file",
                                     "folder", "folder", "out", "link", "secret", "key.pem", "locked" };
static const char *const paths[] = {
    "..", ".", "../outside/secret", (SCRATCH "/outside"), "out/secret", "folder/secret"
};

/* Only a target may have the empty name, and none is a path. */
static struct input_text any_name(const struct file_client *client, struct wire_reader *input, bool may_be_empty)
{
    const char *name = PICK(input, names);

    if (client->is_polite)
        return input_text(&(struct wire_reader){ 0 }, *name || may_be_empty ? name : "a");
    return input_text(input, input_rarely(input, 16) ? PICK(input, paths) : name);
}

/* FILE_BIND wants the inode number, so this asks for it first. */
static void write_bound_target(struct file_client *client, struct wire_writer *message, uint32_t parent,
                               const char *name)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer lookup = wire_writer_on(storage, sizeof storage);
    struct file_attributes attributes;
    struct channel_fds fds;

    write_u32(&lookup, FILE_LOOKUP);
    write_u32(&lookup, parent);
    write_string(&lookup, name);
    struct wire_reader reply = client->ask(client, &lookup, &fds);
    read_u32(&reply);
    read_fixed(&reply, &attributes, sizeof attributes);
    write_fixed(message, storage + sizeof(uint32_t), lookup.size - sizeof(uint32_t));
    write_u64(message, attributes.inode);
}

static void write_field(struct file_client *client, struct wire_reader *input, struct wire_writer *message, char field)
{
    static const uint32_t types[] = { S_IFREG, S_IFREG, S_IFDIR, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK, S_IFCHR };
    static const uint32_t permissions[] = { 0755, 0755, 0644, 0444, 06777, 0 };
    static const uint32_t open_flags[] = { O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_PATH };
    static const char *const attributes[] = { "user.a", "user.a", "user.", "security.capability" };

    switch (field) {
    case 's':
        write_u32(message, read_u8(input) % SLOTS_IN_USE);
        break;
    case 'm':
        write_u32(message, read_u8(input) % (client->policy->mount_count + 1));
        break;
    case 'l': {
        uint8_t choice = read_u8(input);
        write_u64(message, held_layer_id(choice % 4, choice / 4 % 4));
        break;
    }
    case 'n':
    case 'e':
        write_string(message, any_name(client, input, field == 'n').text);
        break;
    case 'L':
    case 'N': {
        uint32_t count = read_u8(input) % (FILE_BATCH_MAX + 2 - client->is_polite) >> read_u8(input) % 5;
        for (write_u32(message, count); count > 0; count--) {
            write_u32(message, read_u8(input) % SLOTS_IN_USE);
            if (field == 'L')
                write_u64(message, input_number(input));
            else
                write_string(message, any_name(client, input, true).text);
        }
        break;
    }
    case 'b': {
        uint32_t parent = read_u8(input) % SLOTS_IN_USE;
        write_bound_target(client, message, parent, any_name(client, input, false).text);
        break;
    }
    case 'p':
        write_string(message, input_text(input, PICK(input, paths)).text);
        break;
    case 'x':
        write_string(message, input_text(input, PICK(input, attributes)).text);
        break;
    case 't':
    case 'r': {
        uint32_t type = field == 'r' && client->is_polite ? S_IFREG : PICK(input, types);
        write_u32(message, type | PICK(input, permissions));
        break;
    }
    case 'o':
        write_u32(message, PICK(input, open_flags));
        break;
    case 'a': /* an access mode, or flags */
        write_u32(message, read_u8(input) % 3);
        break;
    case '4':
        write_u32(message, (uint32_t)input_number(input));
        break;
    default:
        write_u64(message, input_number(input));
    }
}

/* Slots are filled often, since every request depends on them. */
static void write_message(struct file_client *client, struct wire_reader *input, struct wire_writer *message)
{
    uint32_t operation = input_rarely(input, 4) ? FILE_BIND : 1 + read_u8(input) % (FILE_OPERATION_COUNT - 1);

    /* Most mounts are no host tree, and some flags are a breach. */
    if (client->is_polite && fields_of[operation] && strpbrk(fields_of[operation], "mo"))
        operation = FILE_BIND;
    write_u32(message, operation);
    for (const char *field = fields_of[operation]; field && *field; field++)
        write_field(client, input, message, *field);
    if (operation < FILE_SYNC_POINT)
        write_u32(message, FILE_SYNC_POINT);
    if (!client->is_polite)
        input_spoil(input, message);
}

static void send_and_use(struct file_client *client, const struct wire_writer *message)
{
    struct channel_fds fds;
    struct wire_reader reply = client->ask(client, message, &fds);

    REQUIRE(!planted_secret_is_in(reply.data, reply.size));
    for (size_t i = 0; i < fds.count; i++) {
        char text[sizeof PLANTED_SECRET];
        long size = pread(fds.fds[i], text, sizeof text, 0);

        REQUIRE(!planted_secret_is_in(text, MAX(size, 0)));
        client->files_opened += pwrite(fds.fds[i], "spoilt", 6, 0) > 0 || size > 0;
    }
    channel_fds_close(&fds);
}

static void bind_folder(struct file_client *client, uint32_t slot, uint32_t parent, const char *name)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer message = wire_writer_on(storage, sizeof storage);

    write_u32(&message, FILE_BIND);
    write_u32(&message, slot);
    write_bound_target(client, &message, parent, name);
    write_u32(&message, FILE_SYNC_POINT);
    send_and_use(client, &message);
}

void file_client_play(struct file_client *client, struct wire_reader *input)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer message = wire_writer_on(storage, sizeof storage);

    /* The slots start out with the planted trees. */
    for (uint32_t slot = 0, index = 0; slot < SLOTS_IN_USE; index = (index + 1) % client->policy->mount_count) {
        const struct policy_mount *mount = &client->policy->mounts[index];
        if (mount->kind != POLICY_MOUNT_HOST || mount->origin < POLICY_ORIGIN_WORKSPACE)
            continue;
        write_u32(&message, FILE_BIND_ROOT);
        write_u32(&message, slot++);
        write_u32(&message, index);
    }
    write_u32(&message, FILE_SYNC_POINT);
    send_and_use(client, &message);
    /* Two hold the folders with hidden files, so that a single request would reach one. */
    bind_folder(client, SLOTS_IN_USE - 1, 0, "folder");
    bind_folder(client, SLOTS_IN_USE - 2, SLOTS_IN_USE - 1, "a");
    while (read_has_more(input)) {
        message = wire_writer_on(storage, sizeof storage);
        write_message(client, input, &message);
        send_and_use(client, &message);
    }
}
