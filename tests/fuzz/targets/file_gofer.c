/* Requests to the file gofer. It runs without its Landlock domain here, so that only its own checks protect the tree.
 */
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"
#include "store/blob.h"
#include "support/files.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/file_client.h"
#include "tests/fuzz/support/planted.h"

#define STORE "/tmp/store"
#define INOTIFY_BATCH 32
#define MOST_WATCHES 16

int __real_inotify_init1(int flags), __wrap_inotify_init1(int flags);

/* The last close of an inotify descriptor sleeps for milliseconds while its watches go. A batch sleeps only once. */
int __wrap_inotify_init1(int flags)
{
    static int kept[INOTIFY_BATCH], count;

    if (count == INOTIFY_BATCH) {
        for (int i = 0; i < INOTIFY_BATCH * MOST_WATCHES; i++)
            inotify_rm_watch(kept[i / MOST_WATCHES], 1 + i % MOST_WATCHES);
        while (count > 0)
            close(kept[--count]);
    }

    int fd = __real_inotify_init1(flags);
    kept[count++] = fcntl(fd, F_DUPFD, DESCRIPTORS_CHECKED);
    return fd;
}

struct direct_client {
    struct file_client client;
    struct server *server;
};

static struct wire_reader ask(struct file_client *client, const struct wire_writer *message, struct channel_fds *fds)
{
    struct exchange exchange = { .request = wire_reader_on(message->data, message->size) };

    /* The real gofer ends at a breach. This one goes on, so that the rest of the input counts. */
    if (!server_answer(container_of(client, struct direct_client, client)->server, &exchange))
        exchange.reply.size = 0;
    *fds = exchange.fds;
    return wire_reader_on(exchange.reply.data, exchange.reply.size);
}

static void grant(struct policy *policy, char *path, enum policy_writes writes)
{
    const struct policy_mount mount = {
        .writes = writes, .origin = POLICY_ORIGIN_VOLUME, .guest_path = path, .host_path = path, .live = true
    };

    REQUIRE(policy_add_mount(policy, &mount) == 0);
}

void fuzz_set_up(void)
{
    REQUIRE(mkdir(STORE, 0700) == 0);
}

/* Run 2 is served. It has sealed one layer, and run 3 is open beside it. Gives the sealed file. */
static int plant_store(void)
{
    static const char *const folders[] = { STORE "/layers/2.1", STORE "/open-2", STORE "/open-3/3.1" };

    scratch_empty(STORE, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        REQUIRE(make_folders(folders[i], 0700) == 0);
    scratch_write_text(STORE "/layers/2.1/2", "s");
    scratch_write_text(STORE "/open-3/3.1/2", PLANTED_SECRET);
    return open(STORE "/layers/2.1/2", O_PATH);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct wire_reader input = wire_reader_on(data, size);
    struct policy policy = { 0 };
    struct planted planted;

    planted_make(&planted);
    AUTO_CLOSE int sealed = plant_store();
    grant(&policy, SCRATCH "/granted", POLICY_WRITES_THROUGH);
    grant(&policy, SCRATCH "/shown", POLICY_WRITES_HELD);
    grant(&policy, SCRATCH "/granted/folder/locked", POLICY_WRITES_REFUSED);
    policy.mounts[1].public_only = input_rarely(&input, 4);
    REQUIRE(policy_add_hide(&policy, POLICY_HIDE_FLAG, true, SCRATCH "/granted/**/*.pem") == 0);
    /* A folder may move from over a file that a glob hides, and not from over one that is hidden by its path. */
    REQUIRE(policy_add_hide(&policy, POLICY_HIDE_FLAG, read_u8(&input) % 2, SCRATCH "/granted/folder/secret") == 0);
    policy.holding = (struct policy_holding){ held_layer_id(2, 2), .record = !input_rarely(&input, 4) };
    AUTO_CLOSE int layers = open(STORE "/layers", O_PATH), run = open(STORE "/open-2", O_PATH);

    const struct file_gofer_config config = { .policy = &policy,
                                              .store = { layers, run },
                                              .sets_owners = input_rarely(&input, 4) };
    policy.spill_directory = STORE;
    struct direct_client direct = { { &policy, ask }, server_new(&config) };
    policy.spill_directory = NULL;
    REQUIRE(direct.server);
    file_client_play(&direct.client, &input);

    server_free(direct.server);
    struct stat status;
    REQUIRE(fstat(sealed, &status) == 0 && status.st_nlink == 1 && status.st_size == 1);
    policy_destroy(&policy);
    planted_check(&planted);
}
