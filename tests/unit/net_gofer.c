/* The real, confined net gofer applies the policy itself, whatever the sentry asks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "gofer/net/dial.h"
#include "gofer/net/net_gofer.h"
#include "gofer/net/publish.h"
#include "launcher/confined.h"

#include <cmocka.h>

struct rig {
    struct policy policy;
    int listener, name_server, channel;
    struct net_endpoint service; /* the listener's: granted.test may reach it */
    pid_t gofer;
    uint8_t storage[NET_REQUEST_MAX];
    struct wire_writer request;
};

static int start_gofer(void **state)
{
    struct rig *rig = *state = test_calloc(1, sizeof(*rig));
    const struct net_endpoint any_port = { .address = net_address_loopback(true) };
    char text[NET_TARGET_TEXT_SIZE];
    struct error error;
    int ends[2];

    clearenv();
    rig->listener = publish_open(NET_TCP, &any_port, false);
    rig->name_server = publish_open(NET_UDP, &any_port, false);
    rig->service = dial_own_endpoint(rig->listener);
    struct net_endpoint name_server = dial_own_endpoint(rig->name_server);
    net_target_format(NULL, &name_server, text);
    assert_null(net_policy_add_name_server(&rig->policy.net, text));
    net_target_format("granted.test", &rig->service, text);
    assert_null(net_policy_add_grant(&rig->policy.net, text));
    assert_null(net_policy_add_host(&rig->policy.net, "granted.test:127.0.0.1"));
    assert_null(net_policy_add_host(&rig->policy.net, "listed.test:127.0.0.1"));

    assert_int_equal(policy_add_mount(&rig->policy, &(struct policy_mount){ .guest_path = "/" }), 0);
    assert_int_equal(channel_pair(ends), 0);
    CLEANUP(net_gofer_release) struct net_gofer_config config = { &rig->policy, ends[1] };
    struct name_files *name_files;
    AUTO_CLOSE int socket = -1;
    assert_int_equal(net_gofer_prepare(&config, &name_files, &error), 0);
    rig->gofer = spawn_start(&(struct spawning){ &net_gofer_kind, &config, STDERR_FILENO }, &socket);
    assert_true(rig->gofer > 0);
    name_files_free(name_files);
    close(ends[1]);
    rig->channel = ends[0];
    return 0;
}

static int stop_gofer(void **state)
{
    struct rig *rig = *state;

    close(rig->channel);
    close(rig->listener);
    close(rig->name_server);
    waitpid(rig->gofer, NULL, 0);
    policy_destroy(&rig->policy);
    test_free(rig);
    return 0;
}

static struct wire_writer *begin(struct rig *rig, enum net_request kind)
{
    rig->request = wire_writer_on(rig->storage, sizeof(rig->storage));
    write_u8(&rig->request, kind);
    write_u64(&rig->request, 1);
    return &rig->request;
}

/* Returns the reply's errno, or -1 if the gofer has ended. Gives the descriptor through `fd`, or expects none. */
static int finish(struct rig *rig, int *fd)
{
    uint8_t reply[NET_MESSAGE_MAX];
    struct channel_fds fds;

    assert_int_equal(channel_send(rig->channel, rig->storage, rig->request.size, NULL, 0, 0), 0);
    long size = channel_receive(rig->channel, reply, sizeof(reply), &fds, 0);
    if (size <= 0)
        return -1;
    assert_int_equal(fds.count, fd != NULL);
    if (fd)
        *fd = fds.fds[0];
    struct wire_reader reader = wire_reader_on(reply, size);
    assert_int_equal(read_u8(&reader), NET_REPLY);
    assert_int_equal(read_u64(&reader), 1);
    return read_u32(&reader);
}

static int ask_connect(struct rig *rig, enum net_transport transport, const char *name, uint16_t port, int *fd)
{
    write_u8(begin(rig, NET_CONNECT), transport);
    write_string(&rig->request, name);
    write_endpoint(&rig->request, &(struct net_endpoint){ rig->service.address, port });
    write_u64(&rig->request, 0);
    return finish(rig, fd);
}

static void connects_only_to_the_granted_name_and_port(void **state)
{
    struct rig *rig = *state;
    uint16_t port = rig->service.port;
    int fd = -1;

    assert_int_equal(ask_connect(rig, NET_TCP, "listed.test", port, NULL), EACCES);
    assert_int_equal(ask_connect(rig, NET_TCP, "", port, NULL), EACCES);
    assert_int_equal(ask_connect(rig, NET_UDP, "granted.test", dial_own_endpoint(rig->name_server).port, NULL), EACCES);
    assert_int_equal(ask_connect(rig, NET_TCP, "granted.test", 0, NULL), EINVAL);
    assert_int_equal(accept(rig->listener, NULL, NULL), -1);
    assert_int_equal(ask_connect(rig, NET_TCP, "granted.test", port, &fd), 0);
    assert_int_equal(write(fd, "x", 1), 1);
}

static void never_hands_over_a_udp_socket(void **state)
{
    struct rig *rig = *state;
    int fd = -1, family;

    assert_int_equal(ask_connect(rig, NET_UDP, "granted.test", rig->service.port, &fd), 0);
    assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) }), 0);
    assert_int_equal(family, AF_UNIX);
}

static void resolves_listens_and_opens_nothing_else(void **state)
{
    struct rig *rig = *state;

    write_string(begin(rig, NET_RESOLVE), "secret.granted.test");
    write_u32(&rig->request, 1);
    assert_int_equal(finish(rig, NULL), EACCES);
    assert_int_equal(recv(rig->name_server, &(char){ 0 }, 1, 0), -1);

    write_u8(begin(rig, NET_LISTEN), NET_UDP);
    write_endpoint(&rig->request, &rig->service);
    write_u8(&rig->request, false);
    assert_int_equal(finish(rig, NULL), EACCES);

    write_unix_request(begin(rig, NET_CONNECT_UNIX), &(struct net_unix_request){ 0 });
    assert_int_equal(finish(rig, NULL), EACCES);
    write_unix_request(begin(rig, NET_BIND_UNIX), &(struct net_unix_request){ .name.path = "socket" });
    assert_int_equal(finish(rig, NULL), EACCES);
}

static void malformed_request_ends_it(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(ask_connect(rig, NET_TCP, "granted.test\r\n", rig->service.port, NULL), -1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(connects_only_to_the_granted_name_and_port, start_gofer, stop_gofer),
        cmocka_unit_test_setup_teardown(never_hands_over_a_udp_socket, start_gofer, stop_gofer),
        cmocka_unit_test_setup_teardown(resolves_listens_and_opens_nothing_else, start_gofer, stop_gofer),
        cmocka_unit_test_setup_teardown(malformed_request_ends_it, start_gofer, stop_gofer),
    };

    confined_enter(argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
