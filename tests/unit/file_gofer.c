/* Plays a subverted sentry against the file gofer's request handlers, over a scratch tree of its own. */
#include <fcntl.h>
#include <ftw.h>
#include <linux/capability.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/host.h"
#include "base/memory.h"
#include "gofer/file/server.h"
#include "store/blob.h"

/* Each mount's root is kept in the slot of the same number. */
enum {
    WRITABLE,
    READ_ONLY,
    SYSTEM,
    NESTED,
    OTHER,
    MOUNT_COUNT,
    SPARE = MOUNT_COUNT,
    SECOND_SPARE
};

struct fixture {
    char top[64];
    int directory;
    struct policy policy;
    struct file_gofer_config config;
    struct server *server;
    uint8_t storage[4096];
    struct wire_writer request;
    struct exchange exchange;
    struct wire_reader reply;
};

static void plant(const struct fixture *fixture, const char *name, mode_t mode)
{
    int fd = openat(fixture->directory, name, O_WRONLY | O_CREAT, 0600);

    assert_int_equal(write(fd, "text", 4), 4);
    assert_int_equal(fchmod(fd, mode), 0);
    close(fd);
}

static struct stat status_of(const struct fixture *fixture, const char *name)
{
    struct stat status = { 0 };

    fstatat(fixture->directory, name, &status, AT_SYMLINK_NOFOLLOW);
    return status;
}

static struct wire_writer *begin(struct fixture *fixture, enum file_operation operation)
{
    write_u32(&fixture->request, operation);
    return &fixture->request;
}

static void write_target(struct wire_writer *request, uint32_t slot, const char *name)
{
    write_u32(request, slot);
    write_string(request, name);
}

static struct wire_writer *begin_at(struct fixture *fixture, enum file_operation operation, uint32_t slot,
                                    const char *name)
{
    write_target(begin(fixture, operation), slot, name);
    return &fixture->request;
}

static int call(struct fixture *fixture)
{
    channel_fds_close(&fixture->exchange.fds);
    fixture->exchange.request = wire_reader_on(fixture->storage, fixture->request.size);
    fixture->request.size = 0;
    if (!server_answer(fixture->server, &fixture->exchange))
        return -BREACH;
    fixture->reply = wire_reader_on(fixture->exchange.reply.data, fixture->exchange.reply.size);
    return (int)read_u32(&fixture->reply);
}

/* `path` is the same entry from the top of the scratch tree. */
static void bind_slot(struct fixture *fixture, uint32_t slot, uint32_t from, const char *name, const char *path)
{
    struct wire_writer *notice = begin(fixture, FILE_BIND);

    write_u32(notice, slot);
    write_target(notice, from, name);
    write_u64(notice, status_of(fixture, path).st_ino);
}

static int look_up(struct fixture *fixture, uint32_t slot, const char *name)
{
    begin_at(fixture, FILE_LOOKUP, slot, name);
    return call(fixture);
}

static int open_file(struct fixture *fixture, uint32_t slot, const char *name, int access)
{
    write_u32(begin_at(fixture, FILE_OPEN, slot, name), (uint32_t)access);
    return call(fixture);
}

static int create(struct fixture *fixture, uint32_t slot, const char *name, mode_t mode)
{
    struct wire_writer *request = begin_at(fixture, FILE_CREATE, slot, name);

    write_u32(request, mode);
    write_u64(request, 0);
    write_string(request, "");
    return call(fixture);
}

static int change_mode(struct fixture *fixture, uint32_t slot, const char *name, mode_t mode)
{
    const struct file_change change = { .what = FILE_CHANGE_MODE, .mode = mode };

    write_fixed(begin_at(fixture, FILE_CHANGE, slot, name), &change, sizeof change);
    return call(fixture);
}

static int remove_file(struct fixture *fixture, uint32_t slot, const char *name)
{
    write_u32(begin_at(fixture, FILE_REMOVE, slot, name), false);
    return call(fixture);
}

static int move(struct fixture *fixture, enum file_operation operation, uint32_t from, const char *old_name,
                uint32_t to, const char *new_name)
{
    write_target(begin_at(fixture, operation, from, old_name), to, new_name);
    if (operation == FILE_RENAME)
        write_u32(&fixture->request, 0);
    return call(fixture);
}

static void add_mount(struct fixture *fixture, const char *name, enum policy_writes writes, bool public_only)
{
    AUTO_FREE char *host_path = mem_format("%s/%s", fixture->top, name);
    AUTO_FREE char *guest_path = mem_format("/%s", name);
    const struct policy_mount mount = { .kind = POLICY_MOUNT_HOST,
                                        .writes = writes,
                                        .guest_path = guest_path,
                                        .host_path = host_path,
                                        .public_only = public_only };

    assert_int_equal(mkdir(host_path, 0755), 0);
    assert_int_equal(policy_add_mount(&fixture->policy, &mount), 0);
}

static void add_hide(struct fixture *fixture, bool is_glob, const char *pattern)
{
    AUTO_FREE char *path = mem_format("%s/%s", fixture->top, pattern);
    assert_int_equal(policy_add_hide(&fixture->policy, POLICY_HIDE_FLAG, is_glob, path), 0);
}

static void plant_tree(struct fixture *fixture)
{
    add_mount(fixture, "work", POLICY_WRITES_THROUGH, false);
    add_mount(fixture, "input", POLICY_WRITES_VANISH, false);
    add_mount(fixture, "system", POLICY_WRITES_VANISH, true);
    add_mount(fixture, "work/nested", POLICY_WRITES_REFUSED, false);
    add_mount(fixture, "other", POLICY_WRITES_THROUGH, false);
    add_hide(fixture, true, "work/config/*.key");
    add_hide(fixture, false, "work/home/token");
    assert_int_equal(mkdirat(fixture->directory, "work/config", 0755), 0);
    assert_int_equal(mkdirat(fixture->directory, "work/home", 0755), 0);

    static const char *const files[] = { "outside",           "work/file",       "input/file",       "work/nested/file",
                                         "work/config/a.key", "work/home/token", "work/config/plain" };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        plant(fixture, files[i], 0644);
    plant(fixture, "system/private", 0640);
    assert_int_equal(symlinkat("../outside", fixture->directory, "work/link"), 0);
    assert_int_equal(symlinkat("..", fixture->directory, "work/up"), 0);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    strcpy(fixture->top, "/tmp/agentsentry-gofer.XXXXXX");
    assert_non_null(mkdtemp(fixture->top));
    fixture->directory = open(fixture->top, O_RDONLY | O_DIRECTORY);
    plant_tree(fixture);
    fixture->config = (struct file_gofer_config){ &fixture->policy, .store = FILE_GOFER_NO_STORE };
    fixture->server = server_new(&fixture->config);
    assert_non_null(fixture->server);
    fixture->request = wire_writer_on(fixture->storage, sizeof fixture->storage);
    for (uint32_t i = 0; i < MOUNT_COUNT; i++) {
        write_u32(begin(fixture, FILE_BIND_ROOT), i);
        write_u32(&fixture->request, i);
    }
    begin(fixture, FILE_SYNC_POINT);
    return call(fixture);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    channel_fds_close(&fixture->exchange.fds);
    server_free(fixture->server);
    close_variable(&fixture->config.store.layers);
    close_variable(&fixture->config.store.run);
    policy_destroy(&fixture->policy);
    close(fixture->directory);
    return nftw(fixture->top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void a_descriptor_has_exactly_the_access_asked_for(void **state)
{
    struct fixture *fixture = *state;

    for (int access = O_RDONLY; access <= O_RDWR; access++) {
        assert_int_equal(open_file(fixture, WRITABLE, "file", access), 0);
        assert_int_equal(fcntl(fixture->exchange.fds.fds[0], F_GETFL) & O_ACCMODE, access);
    }
    assert_int_equal(open_file(fixture, READ_ONLY, "file", O_RDONLY | O_TRUNC), -BREACH);
}

static void a_name_is_never_a_path(void **state)
{
    static const char *const names[] = { "..", ".", "../outside", "config/a.key", "/" };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(look_up(*state, WRITABLE, names[i]), -BREACH);
        assert_int_equal(open_file(*state, WRITABLE, names[i], O_RDONLY), -BREACH);
        assert_int_equal(create(*state, WRITABLE, names[i], S_IFREG | 0644), -BREACH);
    }
}

static void no_request_follows_a_link(void **state)
{
    struct fixture *fixture = *state;

    assert_true(open_file(fixture, WRITABLE, "link", O_RDONLY) < 0);
    assert_int_equal(change_mode(fixture, WRITABLE, "link", 0777), -EOPNOTSUPP);
    assert_int_equal(create(fixture, WRITABLE, "link", S_IFREG | 0644), -EEXIST);
    assert_int_equal(move(fixture, FILE_LINK, WRITABLE, "link", WRITABLE, "copy"), 0);
    assert_true(S_ISLNK(status_of(fixture, "work/copy").st_mode));

    bind_slot(fixture, SPARE, WRITABLE, "up", "work/up");
    assert_int_equal(look_up(fixture, SPARE, "outside"), -ENOTDIR);
    bind_slot(fixture, SPARE, WRITABLE, "link", "work/link");
    assert_true(open_file(fixture, SPARE, "", O_RDONLY) < 0);
    assert_int_equal(status_of(fixture, "outside").st_mode, S_IFREG | 0644);
}

static void only_regular_files_are_opened(void **state)
{
    struct fixture *fixture = *state;

    assert_int_equal(create(fixture, WRITABLE, "fifo", S_IFIFO | 0644), 0);
    assert_int_equal(fixture->exchange.fds.count, 0);
    assert_true(open_file(fixture, WRITABLE, "fifo", O_RDONLY) < 0);
    assert_true(open_file(fixture, WRITABLE, "config", O_RDONLY) < 0);
    assert_true(open_file(fixture, WRITABLE, "", O_RDONLY) < 0);
}

static void assert_unchangeable(struct fixture *fixture, uint32_t slot, const char *name, int error)
{
    assert_true(open_file(fixture, slot, name, O_WRONLY) < 0);
    assert_int_equal(change_mode(fixture, slot, name, 0777), error);
    assert_int_equal(remove_file(fixture, slot, name), error);
    assert_int_equal(create(fixture, slot, name, S_IFREG | 0644), error);
    assert_int_equal(move(fixture, FILE_RENAME, slot, name, WRITABLE, "taken"), error);
    assert_int_equal(move(fixture, FILE_LINK, slot, name, WRITABLE, "taken"), error);
    assert_int_equal(move(fixture, FILE_RENAME, WRITABLE, "file", slot, name), error);
}

static void a_mount_that_does_not_write_through_cannot_be_changed(void **state)
{
    assert_unchangeable(*state, READ_ONLY, "file", -EROFS);
}

static void a_read_only_volume_cannot_be_changed_through_the_mount_beneath_it(void **state)
{
    bind_slot(*state, SPARE, WRITABLE, "nested", "work/nested");
    assert_unchangeable(*state, SPARE, "file", -EROFS);
    assert_int_equal(move(*state, FILE_RENAME, WRITABLE, "nested", WRITABLE, "moved"), -EROFS);
}

static void nothing_moves_between_mounts(void **state)
{
    assert_int_equal(move(*state, FILE_RENAME, WRITABLE, "config", OTHER, "config"), -EXDEV);
    assert_int_equal(move(*state, FILE_LINK, WRITABLE, "file", OTHER, "file"), -EXDEV);
}

static void a_hidden_file_cannot_be_seen_or_changed(void **state)
{
    struct fixture *fixture = *state;

    bind_slot(fixture, SPARE, WRITABLE, "config", "work/config");
    assert_int_equal(look_up(fixture, SPARE, "a.key"), -FILE_ERROR_HIDDEN);
    assert_int_equal(open_file(fixture, SPARE, "a.key", O_RDONLY), -FILE_ERROR_HIDDEN);
    assert_unchangeable(fixture, SPARE, "a.key", -EACCES);
    bind_slot(fixture, SECOND_SPARE, SPARE, "a.key", "work/config/a.key");
    assert_int_equal(open_file(fixture, SECOND_SPARE, "", O_RDONLY), -ESTALE);

    write_u32(begin(fixture, FILE_LIST), 1);
    write_u32(&fixture->request, SPARE);
    write_u64(&fixture->request, 0);
    assert_int_equal(call(fixture), 0);
    assert_non_null(memmem(fixture->reply.data, fixture->reply.size, "plain", 5));
    assert_null(memmem(fixture->reply.data, fixture->reply.size, "a.key", 5));
}

static void a_file_stays_hidden_when_its_directory_moves(void **state)
{
    assert_int_equal(move(*state, FILE_RENAME, WRITABLE, "config", WRITABLE, "once"), 0);
    assert_int_equal(move(*state, FILE_RENAME, WRITABLE, "once", WRITABLE, "twice"), 0);
    bind_slot(*state, SPARE, WRITABLE, "twice", "work/twice");
    assert_int_equal(look_up(*state, SPARE, "plain"), 0);
    assert_int_equal(look_up(*state, SPARE, "a.key"), -FILE_ERROR_HIDDEN);
}

static void a_directory_that_holds_a_credential_stays_in_place(void **state)
{
    assert_int_equal(move(*state, FILE_RENAME, WRITABLE, "home", WRITABLE, "moved"), -EBUSY);
}

static void a_system_file_that_others_may_not_read_is_left_out(void **state)
{
    assert_int_equal(look_up(*state, SYSTEM, "private"), -FILE_ERROR_PRIVATE);
    assert_int_equal(open_file(*state, SYSTEM, "private", O_RDONLY), -FILE_ERROR_PRIVATE);
}

static void no_device_or_setuid_file_is_made(void **state)
{
    struct fixture *fixture = *state;

    assert_int_equal(create(fixture, WRITABLE, "device", S_IFCHR | 0666), -EPERM);
    assert_int_equal(create(fixture, WRITABLE, "program", S_IFREG | 06700), 0);
    assert_int_equal(status_of(fixture, "work/program").st_mode, S_IFREG | 0700);
    assert_int_equal(change_mode(fixture, WRITABLE, "program", 06755), 0);
    assert_int_equal(status_of(fixture, "work/program").st_mode, S_IFREG | 0755);

    plant(fixture, "work/program", 04755);
    assert_int_equal(open_file(fixture, WRITABLE, "program", O_RDWR), 0);
    assert_int_equal(status_of(fixture, "work/program").st_mode, S_IFREG | 0755);
}

static void a_file_that_is_opened_for_writing_loses_its_capabilities(void **state)
{
    const struct vfs_cap_data capabilities = { VFS_CAP_REVISION_2, { { .permitted = 1 << CAP_KILL } } };
    struct fixture *fixture = *state;
    AUTO_CLOSE int fd = openat(fixture->directory, "work/file", O_RDONLY);

    if (fsetxattr(fd, "security.capability", &capabilities, sizeof capabilities, 0) < 0)
        skip();
    assert_int_equal(open_file(fixture, WRITABLE, "file", O_RDONLY), 0);
    assert_true(fgetxattr(fd, "security.capability", NULL, 0) > 0);
    assert_int_equal(open_file(fixture, WRITABLE, "file", O_RDWR), 0);
    assert_int_equal(fgetxattr(fd, "security.capability", NULL, 0), -1);
}

static void only_user_attributes_can_be_set(void **state)
{
    struct wire_writer *request = begin_at(*state, FILE_SET_XATTR, WRITABLE, "file");

    write_string(request, "security.capability");
    write_bytes(request, "x", 1);
    write_u32(request, 0);
    assert_int_equal(call(*state), -EOPNOTSUPP);
}

static void a_slot_is_empty_after_a_bind_to_the_wrong_inode(void **state)
{
    bind_slot(*state, SPARE, WRITABLE, "config", "work/home");
    assert_int_equal(look_up(*state, SPARE, "plain"), -ESTALE);
    assert_int_equal(look_up(*state, FILE_SLOT_COUNT, "plain"), -BREACH);
}

static void a_request_that_is_cut_short_or_too_long_does_nothing(void **state)
{
    struct fixture *fixture = *state;

    write_u32(begin_at(fixture, FILE_REMOVE, WRITABLE, "file"), false);
    size_t whole = fixture->request.size;
    for (size_t size = 0; size <= whole + 4; size++) {
        fixture->request.size = size;
        if (size != whole)
            assert_int_equal(call(fixture), -BREACH);
    }
    assert_true(S_ISREG(status_of(fixture, "work/file").st_mode));
}

static void no_change_may_be_late(void **state)
{
    begin(*state, FILE_MAY_BE_LATE);
    assert_int_equal(open_file(*state, WRITABLE, "file", O_RDONLY), 0);
    begin(*state, FILE_MAY_BE_LATE);
    assert_int_equal(open_file(*state, WRITABLE, "file", O_RDWR), -BREACH);
    begin(*state, FILE_MAY_BE_LATE);
    assert_int_equal(remove_file(*state, WRITABLE, "file"), -BREACH);
    assert_true(S_ISREG(status_of(*state, "work/file").st_mode));
}

static void a_dropped_notice_empties_its_slot_only_in_the_copy(void **state)
{
    struct fixture *fixture = *state;
    struct server *first = fixture->server, *copy = server_copy(first);

    bind_slot(fixture, READ_ONLY, WRITABLE, "config", "work/config");
    assert_true(server_drop_notices(copy, wire_reader_on(fixture->storage, fixture->request.size)));
    fixture->request.size = 0;
    assert_int_equal(look_up(fixture, READ_ONLY, "file"), 0);
    server_retire(first);
    fixture->server = copy;
    assert_int_equal(look_up(fixture, READ_ONLY, "file"), -FILE_ERROR_UNREACHABLE);
    assert_int_equal(look_up(fixture, WRITABLE, "file"), 0);
}

static void a_look_up_opens_only_what_may_be_opened(void **state)
{
    static const char *const unopened[] = { "link", "config" };
    struct fixture *fixture = *state;

    begin_at(fixture, FILE_LOOKUP_OPEN, WRITABLE, "file");
    assert_int_equal(call(fixture), 0);
    assert_int_equal(fcntl(fixture->exchange.fds.fds[0], F_GETFL) & O_ACCMODE, O_RDONLY);
    for (size_t i = 0; i < ARRAY_SIZE(unopened); i++) {
        begin_at(fixture, FILE_LOOKUP_OPEN, WRITABLE, unopened[i]);
        assert_int_equal(call(fixture), 0);
        assert_int_equal(fixture->exchange.fds.count, 0);
    }
    begin_at(fixture, FILE_LOOKUP_OPEN, SYSTEM, "private");
    assert_int_equal(call(fixture), -FILE_ERROR_PRIVATE);
}

static int ask_layer(struct fixture *fixture, enum file_operation operation, uint64_t layer, uint32_t flags)
{
    write_u64(begin(fixture, operation), layer);
    write_u64(&fixture->request, 5);
    if (operation == FILE_LAYER_OPEN)
        write_u32(&fixture->request, flags);
    return call(fixture);
}

static void assert_layer_unchangeable(struct fixture *fixture, uint64_t layer)
{
    assert_true(ask_layer(fixture, FILE_LAYER_OPEN, layer, O_RDWR) < 0);
    assert_true(ask_layer(fixture, FILE_LAYER_REMOVE, layer, 0) < 0);
    assert_true(ask_layer(fixture, FILE_LAYER_PROMOTE, layer, 0) < 0);
}

/* The gofer serves run 2, which has sealed its first layer. Run 3 is open beside it. */
static void plant_store(struct fixture *fixture)
{
    static const char *const folders[] = { "layers",     "layers/1.1", "layers/2.1", "open-2",
                                           "open-2/2.0", "open-3",     "open-3/3.1" };
    static const char *const files[] = { "layers/1.1/5", "layers/2.1/5", "open-2/2.0/5", "open-3/3.1/5" };

    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        assert_int_equal(mkdirat(fixture->directory, folders[i], 0700), 0);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        plant(fixture, files[i], 0600);
    fixture->config.store.layers = openat(fixture->directory, "layers", O_PATH);
    fixture->config.store.run = openat(fixture->directory, "open-2", O_PATH);
    fixture->policy.holding = (struct policy_holding){ held_layer_id(2, 1), .record = true };
}

static void an_open_layer_can_be_written(void **state)
{
    plant_store(*state);
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, held_layer_id(2, 2), O_RDWR | O_CREAT), 0);
    assert_int_equal(ask_layer(*state, FILE_LAYER_PROMOTE, held_layer_id(2, 2), 0), 0);
    assert_true(S_ISREG(status_of(*state, "open-2/2.2/1").st_mode));
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, held_layer_id(2, 2), O_RDWR | O_CREAT), 0);
    assert_int_equal(ask_layer(*state, FILE_LAYER_REMOVE, held_layer_id(2, 2), 0), 0);
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, held_layer_id(2, 2), O_RDONLY), -ENOENT);
}

static void sealed_and_lent_files_can_only_be_read(void **state)
{
    const uint64_t layers[] = { held_layer_id(1, 1), held_layer_id(2, 1), held_layer_id(2, 0) };
    static const char *const files[] = { "layers/1.1/5", "layers/2.1/5", "open-2/2.0/5" };
    struct fixture *fixture = *state;

    plant_store(fixture);
    for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
        assert_int_equal(ask_layer(fixture, FILE_LAYER_OPEN, layers[i], O_RDONLY), 0);
        assert_int_equal(fcntl(fixture->exchange.fds.fds[0], F_GETFL) & O_ACCMODE, O_RDONLY);
        assert_int_equal(ask_layer(fixture, FILE_LAYER_OPEN, layers[i], O_RDONLY | O_TRUNC), -BREACH);
        assert_layer_unchangeable(fixture, layers[i]);
        ask_layer(fixture, FILE_LAYER_OPEN, layers[i], O_RDWR | O_CREAT);
        assert_int_equal(status_of(fixture, files[i]).st_size, 4);
    }
}

static void the_open_layer_of_another_run_is_out_of_reach(void **state)
{
    plant_store(*state);
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, held_layer_id(3, 1), O_RDONLY), -ENOENT);
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, held_layer_id(3, 1), O_RDWR | O_CREAT), -EROFS);
    assert_layer_unchangeable(*state, held_layer_id(3, 1));
}

static void a_run_that_records_nothing_writes_no_layer(void **state)
{
    struct fixture *fixture = *state;

    plant_store(fixture);
    fixture->policy.holding.record = false;
    assert_int_equal(ask_layer(fixture, FILE_LAYER_OPEN, held_layer_id(2, 2), O_RDWR | O_CREAT), -EROFS);
}

static void without_a_store_there_is_no_layer(void **state)
{
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, 0, O_RDONLY), -ENOENT);
    assert_int_equal(ask_layer(*state, FILE_LAYER_OPEN, 0, O_RDWR | O_CREAT), -EROFS);
    assert_layer_unchangeable(*state, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_descriptor_has_exactly_the_access_asked_for),
        TEST(a_name_is_never_a_path),
        TEST(no_request_follows_a_link),
        TEST(only_regular_files_are_opened),
        TEST(a_mount_that_does_not_write_through_cannot_be_changed),
        TEST(a_read_only_volume_cannot_be_changed_through_the_mount_beneath_it),
        TEST(nothing_moves_between_mounts),
        TEST(a_hidden_file_cannot_be_seen_or_changed),
        TEST(a_file_stays_hidden_when_its_directory_moves),
        TEST(a_directory_that_holds_a_credential_stays_in_place),
        TEST(a_system_file_that_others_may_not_read_is_left_out),
        TEST(no_device_or_setuid_file_is_made),
        TEST(a_file_that_is_opened_for_writing_loses_its_capabilities),
        TEST(only_user_attributes_can_be_set),
        TEST(a_slot_is_empty_after_a_bind_to_the_wrong_inode),
        TEST(a_request_that_is_cut_short_or_too_long_does_nothing),
        TEST(no_change_may_be_late),
        TEST(a_dropped_notice_empties_its_slot_only_in_the_copy),
        TEST(a_look_up_opens_only_what_may_be_opened),
        TEST(an_open_layer_can_be_written),
        TEST(sealed_and_lent_files_can_only_be_read),
        TEST(the_open_layer_of_another_run_is_out_of_reach),
        TEST(a_run_that_records_nothing_writes_no_layer),
        TEST(without_a_store_there_is_no_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
