/* The containers, the wire format, the loop and its fibers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/channel.h"
#include "base/error.h"
#include "base/fiber.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/offload.h"
#include "base/wire.h"

struct entry {
    struct hash_node node;
    int key;
};

static int count_key(const struct hash_table *table, int key)
{
    int found = 0;

    hash_for_each_match(entry, table, hash_integer(key), struct entry, node)
        found += entry->key == key;
    return found;
}

static void hash_table_keeps_its_entries_as_it_grows_and_shrinks(void **state)
{
    static struct entry entries[5000];
    struct hash_table table = { 0 };

    for (int i = 0; i < 5000; i++) {
        entries[i].key = i;
        hash_insert(&table, &entries[i].node, hash_integer(i));
    }
    hash_for_each(entry, &table, struct entry, node) {
        if (entry->key % 2)
            hash_remove(&table, &entry->node);
    }
    for (int i = 0; i < 5000; i++)
        assert_int_equal(count_key(&table, i), i % 2 == 0);
    hash_destroy(&table);
}

static void allocator_refuses_past_its_limit_and_counts_blocks(void **state)
{
    size_t before = mem_live_blocks();

    mem_set_limit(mem_bytes_in_use() + 1000);
    void *block = mem_alloc(600);
    assert_non_null(block);
    assert_null(mem_alloc(600));
    assert_null(mem_resize(block, 2000));
    mem_set_limit(0);
    assert_null(mem_alloc_array(SIZE_MAX / 2, 4));
    assert_int_equal(mem_live_blocks(), before + 1);
    mem_free(block);
    assert_int_equal(mem_live_blocks(), before);
}

static void hostile_text_stays_text(void **state)
{
    // NOLINTNEXTLINE(misc-misleading-bidirectional): that is the point
    static const char hostile[] = "caf\xc3\xa9\x1b[2J\n\xc2\x9b\xff\xe2\x80\xae\xed\xa0\x80\xc3";
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_append_printable(&text, hostile, sizeof hostile - 1);
    assert_string_equal(buffer_text(&text),
                        "caf\xc3\xa9\\x1b[2J\\x0a\\xc2\\x9b\\xff\\xe2\\x80\\xae\\xed\\xa0\\x80\\xc3");
}

static void errors_gather_context(void **state)
{
    struct error error;

    assert_int_equal(error_set_errno(&error, -ENOENT, "cannot open %s", "/x"), -1);
    error_prefix(&error, "-v");
    assert_string_equal(error.message, "-v: cannot open /x: no such file or directory");
}

static bool name_is_accepted(const char *bytes, size_t size)
{
    uint8_t message[512];
    struct wire_writer writer = wire_writer_on(message, sizeof message);

    write_bytes(&writer, bytes, size);
    struct wire_reader reader = wire_reader_on(message, writer.size);
    read_name(&reader);
    return read_finished(&reader);
}

static void wire_takes_only_single_names(void **state)
{
    char long_name[257] = { 0 };

    memset(long_name, 'x', 256);
    assert_true(name_is_accepted("...", 4));
    assert_true(name_is_accepted(long_name + 1, 256));
    assert_false(name_is_accepted(long_name, 257));
    assert_false(name_is_accepted("", 1));
    assert_false(name_is_accepted(".", 2));
    assert_false(name_is_accepted("..", 3));
    assert_false(name_is_accepted("a/b", 4));
    assert_false(name_is_accepted("a\0b", 4));
    assert_false(name_is_accepted("ab", 2));
}

static void wire_failure_sticks(void **state)
{
    struct wire_reader reader = wire_reader_on("\xff\xff\xff\xff\1", 5);
    size_t size;

    read_bytes(&reader, &size);
    assert_int_equal(size, 0);
    assert_int_equal(read_u8(&reader), 0);
    assert_false(read_finished(&reader));
}

static void channel_drops_what_does_not_fit_whole(void **state)
{
    struct channel_fds fds;
    char text[4];
    int ends[2];

    assert_int_equal(channel_pair(ends), 0);
    assert_int_equal(channel_send(ends[0], "too long", 8, ends, 1, 0), 0);
    assert_int_equal(channel_send(ends[0], "fds", 3, ends, 2, 0), 0);
    assert_int_equal(channel_send(ends[0], "ok", 2, ends + 1, 1, 0), 0);
    assert_int_equal(channel_receive(ends[1], text, sizeof text, &fds, 0), -EMSGSIZE);
    assert_int_equal(fds.count, 0);
    assert_int_equal(channel_receive(ends[1], text, sizeof text, NULL, 0), -EMSGSIZE);
    assert_int_equal(channel_receive(ends[1], text, sizeof text, &fds, 0), 2);
    assert_int_equal(fds.count, 1);
    channel_fds_close(&fds);
    close(ends[0]);
    assert_int_equal(channel_receive(ends[1], text, sizeof text, NULL, 0), 0);
    close(ends[1]);
}

static struct {
    struct loop *loop;
    struct offload *offload;
    struct fiber_mutex mutex;
    int64_t last_deadline;
    int left, ends[2];
    char order[8];
} run;

static void finish_one(void)
{
    if (--run.left == 0)
        loop_stop(run.loop);
}

static void check_order(struct loop_timer *timer)
{
    assert_true(timer->deadline >= run.last_deadline);
    assert_int_not_equal(timer->deadline % 3, 0);
    run.last_deadline = timer->deadline;
    finish_one();
}

static void timers_fire_in_order_unless_cancelled(void **state)
{
    static struct loop_timer timers[2000];
    unsigned seed = 1;

    run.loop = loop_new();
    for (size_t i = 0; i < 2 * ARRAY_SIZE(timers); i++) {
        timers[i % ARRAY_SIZE(timers)].expired = check_order;
        loop_timer_set(run.loop, &timers[i % ARRAY_SIZE(timers)], rand_r(&seed) % 100000);
    }
    for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
        if (timers[i].deadline % 3 == 0)
            loop_timer_cancel(run.loop, &timers[i]);
        run.left += timers[i].armed;
    }
    loop_run(run.loop);
    assert_int_equal(run.left, 0);
    loop_free(run.loop);
}

static long read_byte(void *argument)
{
    char byte;
    return read(run.ends[0], &byte, 1) == 1 ? byte : -1;
}

static void blocked_fiber(void *argument)
{
    fiber_mutex_lock(run.loop, &run.mutex);
    char byte = (char)offload_call(run.offload, read_byte, NULL);
    run.order[strlen(run.order)] = byte;
    fiber_mutex_unlock(&run.mutex);
    finish_one();
}

static void unblocking_fiber(void *argument)
{
    run.order[0] = fiber_park_until(run.loop, deadline_after(NS_PER_MS)) ? '?' : 'a';
    assert_int_equal(write(run.ends[1], "b", 1), 1);
    fiber_mutex_lock(run.loop, &run.mutex);
    run.order[strlen(run.order)] = 'c';
    fiber_mutex_unlock(&run.mutex);
    finish_one();
}

static void a_blocked_host_call_holds_up_only_its_fiber(void **state)
{
    run.loop = loop_new();
    run.offload = offload_new(run.loop);
    run.left = 2;
    assert_int_equal(pipe(run.ends), 0);
    assert_non_null(fiber_start(run.loop, blocked_fiber, NULL));
    assert_non_null(fiber_start(run.loop, unblocking_fiber, NULL));
    loop_run(run.loop);
    assert_string_equal(run.order, "abc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hash_table_keeps_its_entries_as_it_grows_and_shrinks),
        cmocka_unit_test(allocator_refuses_past_its_limit_and_counts_blocks),
        cmocka_unit_test(hostile_text_stays_text),
        cmocka_unit_test(errors_gather_context),
        cmocka_unit_test(wire_takes_only_single_names),
        cmocka_unit_test(wire_failure_sticks),
        cmocka_unit_test(channel_drops_what_does_not_fit_whole),
        cmocka_unit_test(timers_fire_in_order_unless_cancelled),
        cmocka_unit_test(a_blocked_host_call_holds_up_only_its_fiber),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
