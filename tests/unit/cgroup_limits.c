/* linux.resources, as the files of cgroup v2 and as systemd's properties. A plain folder stands in for the cgroup. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/limits/systemd_limits.h"
#include "support/files.h"

#include <cmocka.h>

static const char *const files[] = { "cpu.weight", "io.weight", "io.bfq.weight" };

struct rig {
    char folder[32];
    int fd;
    json_t *cgroup, *given;
    struct resources resources;
    struct error error;
};

static int make_cgroup(void **state)
{
    struct rig *rig = *state = test_malloc(sizeof(*rig));

    *rig = (struct rig){ .folder = "/tmp/cgroup-limits.XXXXXX" };
    rig->fd = open(mkdtemp(rig->folder), O_PATH | O_CLOEXEC);
    rig->cgroup = json_pack("{ss}", "unified", rig->folder);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        close(openat(rig->fd, files[i], O_CREAT | O_CLOEXEC, 0600));
    return 0;
}

static int remove_cgroup(void **state)
{
    struct rig *rig = *state;

    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        unlinkat(rig->fd, files[i], 0);
    close(rig->fd);
    rmdir(rig->folder);
    json_decref(rig->cgroup);
    json_decref(rig->given);
    test_free(rig);
    return 0;
}

static void ask_for(struct rig *rig, const char *text)
{
    json_decref(rig->given);
    rig->given = json_loads(text, 0, NULL);
    assert_non_null(rig->given);
    assert_int_equal(resources_read(&rig->resources, rig->given, &rig->error), 0);
}

static void expect_file(struct rig *rig, const char *file, const char *expected)
{
    AUTO_BUFFER struct buffer text = { 0 };

    assert_int_equal(cgroup_limit(rig->cgroup, &rig->resources, &rig->error), 0);
    assert_int_equal(read_control_file(rig->folder, file, &text), 0);
    assert_string_equal(buffer_text(&text), expected);
}

/* NULL expects a refusal. */
static void expect_properties(struct rig *rig, const char *expected)
{
    AUTO_JSON json_t *properties = json_object();
    AUTO_BUFFER struct buffer text = { 0 };

    assert_int_equal(properties_add_limits(properties, rig->cgroup, &rig->resources, &rig->error), expected ? 0 : -1);
    json_append_line(&text, properties, JSON_COMPACT | JSON_EMBED);
    if (expected)
        assert_string_equal(strtok(text.data, "\n"), expected);
}

static void cpu_shares_keep_their_default_and_their_ends(void **state)
{
    static const json_int_t pairs[][2] = { { 0, 0 },    { 1, 1 },      { 2, 1 },          { 102, 17 },
                                           { 512, 59 }, { 2048, 174 }, { 262144, 10000 }, { INT64_MAX, 10000 } };

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        assert_int_equal(resources_cpu_weight(&(struct resources){ .cpu_shares = pairs[i][0] }), pairs[i][1]);
    ask_for(*state, "{\"cpu\": {\"shares\": 1024}}");
    expect_file(*state, "cpu.weight", "100");
    expect_properties(*state, "\"CPUWeight\":100");
}

static void disk_weight_goes_to_bfq_or_else_to_io_weight(void **state)
{
    struct rig *rig = *state;

    ask_for(rig, "{\"blockIO\": {\"weight\": 500}}");
    expect_file(rig, "io.bfq.weight", "500");
    expect_file(rig, "io.weight", "");
    expect_properties(rig, "\"IOWeight\":4500");

    assert_int_equal(unlinkat(rig->fd, "io.bfq.weight", 0), 0);
    expect_file(rig, "io.weight", "4950");
    expect_properties(rig, "\"IOWeight\":4950");
    ask_for(rig, "{\"blockIO\": {\"weightDevice\": [{\"major\": 8, \"minor\": 0, \"weight\": 1000}]}}");
    expect_file(rig, "io.weight", "8:0 10000");
}

static void systemd_is_told_of_cpusets_and_unified_limits(void **state)
{
    ask_for(*state, "{\"cpu\": {\"cpus\": \"17, 0-2,9\", \"mems\": \"0\", \"period\": 50000}}");
    expect_properties(*state, "\"CPUQuotaPeriodUSec\":50000,\"AllowedCPUs\":[7,2,2],\"AllowedMemoryNodes\":[1]");
    ask_for(*state, "{\"unified\": {\"memory.high\": \"1M\", \"memory.swap.max\": \"0\", \"pids.max\": \"max\"}}");
    expect_properties(*state, "\"MemoryHigh\":1048576,\"MemorySwapMax\":0,\"TasksMax\":-1");
}

static void a_malformed_cpuset_is_refused(void **state)
{
    static const char *const bad[] = { "x", "3-1", "1-", "-1", "1-2-3", "8192", "0-99999999999999999999" };
    struct rig *rig = *state;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        ask_for(rig, "{}");
        rig->resources.cpus = bad[i];
        expect_properties(rig, NULL);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_cgroup, remove_cgroup)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cpu_shares_keep_their_default_and_their_ends),
        TEST(disk_weight_goes_to_bfq_or_else_to_io_weight),
        TEST(systemd_is_told_of_cpusets_and_unified_limits),
        TEST(a_malformed_cpuset_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
