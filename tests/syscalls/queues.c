/* System V semaphores and message queues, and POSIX message queues. */
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <stdio.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/streams.h"

struct letter {
    long type;
    char text[8192];
};

static int operate(int set, int number, int change, int flags)
{
    return semop(set, &(struct sembuf){ number, (short)change, (short)flags }, 1);
}

static void operations_happen_together_or_not_at_all(void **state)
{
    int set = (int)OK(semget(IPC_PRIVATE, 2, 0600));
    struct sembuf both[] = { { 0, -1, IPC_NOWAIT }, { 1, -1, IPC_NOWAIT } };
    unsigned short values[] = { 3, 0 };

    OK(semctl(set, 0, SETALL, values));
    FAILS(EAGAIN, semop(set, both, 2));
    FAILS(EAGAIN, semtimedop(set, &(struct sembuf){ 0, 0, 0 }, 1, &(struct timespec){ 0, 1000000 }));
    OK(operate(set, 1, 1, 0));
    OK(syscall(SYS_semop, set, both, 2)); /* glibc's is semtimedop */
    OK(semctl(set, 0, GETALL, values));
    assert_true(values[0] == 2 && values[1] == 0);
    assert_int_equal(semctl(set, 1, GETPID), getpid());
    FAILS(ERANGE, operate(set, 0, 32767, 0));
    FAILS(ERANGE, semctl(set, 0, SETVAL, 32768));
    FAILS(EFBIG, operate(set, 2, 1, 0));
    FAILS(EINVAL, semop(set, both, 0));
    OK(semctl(set, 0, IPC_RMID));
    FAILS(EINVAL, semctl(set, 0, GETVAL));
}

static void key_names_one_set(void **state)
{
    key_t key = 0x51000000 | getpid();
    int set = (int)OK(semget(key, 3, IPC_CREAT | IPC_EXCL | 0640));
    struct semid_ds status;
    struct seminfo limits;

    assert_int_equal(semget(key, 0, 0), set);
    FAILS(EINVAL, semget(key, 4, 0));
    FAILS(EEXIST, semget(key, 1, IPC_CREAT | IPC_EXCL));
    OK(semctl(set, 0, IPC_STAT, &status));
    assert_true(status.sem_nsems == 3 && status.sem_perm.mode == 0640 && status.sem_otime == 0);
    OK(semctl(0, 0, SEM_INFO, &limits));
    assert_true(limits.semaem >= 3);
    OK(semctl(set, 0, IPC_RMID));
    FAILS(ENOENT, semget(key, 1, 0));
}

static void wait_for_zero_then_for_removal(void *set)
{
    REQUIRE(operate(*(int *)set, 0, 0, 0) == 0);
    REQUIRE_ERROR(EIDRM, operate(*(int *)set, 0, -5, 0));
}

static void waiter_sees_a_passing_zero_and_then_the_removal(void **state)
{
    int set = (int)OK(semget(IPC_PRIVATE, 1, 0600));

    OK(semctl(set, 0, SETVAL, 1));
    pid_t waiter = start_child(wait_for_zero_then_for_removal, &set);
    while (OK(semctl(set, 0, GETZCNT)) == 0)
        usleep(1000);
    OK(operate(set, 0, -1, 0) | operate(set, 0, 1, 0));
    while (OK(semctl(set, 0, GETNCNT)) == 0)
        usleep(1000);
    OK(semctl(set, 0, IPC_RMID));
    assert_int_equal(wait_for(waiter), 0);
}

static void take_with_undo(void *set)
{
    REQUIRE(operate(*(int *)set, 0, -2, SEM_UNDO) == 0 && operate(*(int *)set, 1, -2, SEM_UNDO) == 0);
    REQUIRE(semctl(*(int *)set, 1, SETVAL, 7) == 0);
}

static void exit_undoes_what_was_not_set_since(void **state)
{
    int set = (int)OK(semget(IPC_PRIVATE, 2, 0600));

    OK(semctl(set, 0, SETALL, (unsigned short[]){ 3, 3 }));
    in_child(take_with_undo, &set);
    assert_int_equal(semctl(set, 0, GETVAL), 3);
    assert_int_equal(semctl(set, 1, GETVAL), 7);
    OK(semctl(set, 0, IPC_RMID));
}

static long type_received(int queue, long type, int flags)
{
    struct letter letter;

    OK(msgrcv(queue, &letter, sizeof(letter.text), type, flags | IPC_NOWAIT));
    return letter.type;
}

static void messages_are_chosen_by_type(void **state)
{
    int queue = (int)OK(msgget(IPC_PRIVATE, 0600));
    const long types[] = { 5, 3, 9, 2, 4 };
    struct letter letter = { .text = "hello" };
    struct msqid_ds status;

    FAILS(EINVAL, msgsnd(queue, &letter, 5, 0));
    for (int index = 0; index < 5; index++) {
        letter.type = types[index];
        OK(msgsnd(queue, &letter, 5, 0));
    }
    OK(msgctl(queue, IPC_STAT, &status));
    assert_true(status.msg_qnum == 5 && status.msg_cbytes == 25 && status.msg_lspid == getpid());
    assert_int_equal(type_received(queue, 9, 0), 9);
    assert_int_equal(type_received(queue, -4, 0), 2);
    assert_int_equal(type_received(queue, 5, MSG_EXCEPT), 3);
    assert_int_equal(type_received(queue, 0, 0), 5);
    FAILS(ENOMSG, msgrcv(queue, &letter, 5, 7, IPC_NOWAIT));
    FAILS(E2BIG, msgrcv(queue, &letter, 2, 0, 0));
    assert_int_equal(msgrcv(queue, &letter, 2, 0, MSG_NOERROR), 2);
    OK(msgctl(queue, IPC_RMID, NULL));
}

static void send_then_wait_for_removal(void *queue)
{
    struct letter letter = { .type = 2 };

    REQUIRE(msgsnd(*(int *)queue, &letter, 10, 0) == 0);
    REQUIRE(msgrcv(*(int *)queue, &letter, 10, 7, 0) < 0 && (errno == EIDRM || errno == EINVAL));
}

static void full_queue_holds_the_sender_up(void **state)
{
    int queue = (int)OK(msgget(IPC_PRIVATE, 0600));
    struct letter letter = { .type = 1 };
    struct msqid_ds status;

    OK(msgctl(queue, IPC_STAT, &status));
    status.msg_qbytes = 10;
    OK(msgctl(queue, IPC_SET, &status));
    OK(msgsnd(queue, &letter, 10, 0));
    FAILS(EAGAIN, msgsnd(queue, &letter, 1, IPC_NOWAIT));
    pid_t sender = start_child(send_then_wait_for_removal, &queue);
    await_sleep(sender);
    assert_int_equal(type_received(queue, 0, 0), 1);
    assert_int_equal(msgrcv(queue, &letter, 10, 2, 0), 10);
    OK(msgctl(queue, IPC_RMID, NULL));
    assert_int_equal(wait_for(sender), 0);
}

static const char *own_name(void)
{
    static char name[64];

    snprintf(name, sizeof(name), "/agentsentry-test-%d", getpid());
    return name;
}

/* Holds three messages of eight bytes, and has no name any more. */
static mqd_t open_small_queue(int flags)
{
    mqd_t queue = mq_open(own_name(), O_RDWR | O_CREAT | O_EXCL | flags, 0600, &(struct mq_attr){ 0, 3, 8 });

    REQUIRE(queue >= 0 && mq_unlink(own_name()) == 0);
    return queue;
}

static void posix_queue_orders_by_priority_then_age(void **state)
{
    mqd_t queue = open_small_queue(O_NONBLOCK);
    struct mq_attr attributes;
    char text[8];
    unsigned priority;

    OK(mq_send(queue, "b", 2, 1) | mq_send(queue, "a", 2, 5) | mq_send(queue, "c", 2, 1));
    FAILS(EAGAIN, mq_send(queue, "d", 2, 1));
    assert_int_equal(events_now(queue, POLLIN | POLLOUT), POLLIN);
    OK(mq_setattr(queue, &(struct mq_attr){ 0 }, &attributes));
    assert_true(attributes.mq_curmsgs == 3 && attributes.mq_flags == O_NONBLOCK);
    FAILS(ETIMEDOUT, mq_timedsend(queue, "d", 2, 1, &(struct timespec){ 1 }));
    FAILS(EINVAL, mq_timedsend(queue, "d", 2, 1, &(struct timespec){ INT64_MIN }));
    FAILS(EMSGSIZE, mq_receive(queue, text, 7, NULL));
    for (int index = 0; index < 3; index++) {
        assert_int_equal(mq_receive(queue, text, 8, &priority), 2);
        assert_true(text[0] == 'a' + index && priority == (index ? 1 : 5));
    }
    FAILS(ETIMEDOUT, mq_timedreceive(queue, text, 8, NULL, &(struct timespec){ 1 }));
    FAILS(EMSGSIZE, mq_send(queue, "too long!", 9, 0));
    FAILS(EINVAL, mq_send(queue, "", 0, 32768));
}

static void posix_queue_has_a_name_and_an_access_mode(void **state)
{
    FAILS(ENOENT, mq_open(own_name(), O_RDWR));
    FAILS(EACCES, mq_open("/a/b", O_RDWR | O_CREAT, 0600, NULL));
    FAILS(EINVAL, mq_open(own_name(), O_RDWR | O_CREAT, 0600, &(struct mq_attr){ 0, 0, 8 }));
    mqd_t writer = (mqd_t)OK(mq_open(own_name(), O_WRONLY | O_CREAT, 0600, &(struct mq_attr){ 0, 1, 8 }));
    mqd_t reader = (mqd_t)OK(mq_open(own_name(), O_RDONLY));
    FAILS(EEXIST, mq_open(own_name(), O_RDWR | O_CREAT | O_EXCL, 0600, NULL));
    OK(mq_unlink(own_name()));
    FAILS(ENOENT, mq_unlink(own_name()));
    FAILS(EBADF, mq_send(reader, "x", 1, 0));
    FAILS(EBADF, mq_send(STDERR_FILENO, "x", 1, 0));
    OK(mq_send(writer, "x", 1, 0));
    assert_int_equal(mq_receive(reader, (char[8]){ 0 }, 8, NULL), 1);
}

static void report_notice(union sigval fd)
{
    write_text(fd.sival_int, "noticed");
}

static void first_message_gives_notice_once(void *unused)
{
    struct sigevent by_signal = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 7 };
    mqd_t queue = open_small_queue(0);
    char text[8];
    int report[2];

    block(SIGUSR1, 0);
    REQUIRE(pipe(report) == 0 && mq_notify(queue, &by_signal) == 0);
    REQUIRE_ERROR(EBUSY, mq_notify(queue, &by_signal));
    REQUIRE(mq_send(queue, "x", 1, 0) == 0);
    siginfo_t info = take(SIGUSR1);
    REQUIRE(info.si_code == SI_MESGQ && info.si_int == 7 && info.si_pid == getpid());
    REQUIRE(mq_receive(queue, text, 8, NULL) == 1);

    struct sigevent by_thread = { .sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = report[1] };
    by_thread.sigev_notify_function = report_notice;
    REQUIRE(mq_notify(queue, &by_thread) == 0 && mq_send(queue, "x", 1, 0) == 0);
    expect_read(report[0], "noticed");
    REQUIRE(!is_pending(SIGUSR1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(operations_happen_together_or_not_at_all),
        TEST(key_names_one_set),
        TEST(waiter_sees_a_passing_zero_and_then_the_removal),
        TEST(exit_undoes_what_was_not_set_since),
        TEST(messages_are_chosen_by_type),
        TEST(full_queue_holds_the_sender_up),
        TEST(posix_queue_orders_by_priority_then_age),
        TEST(posix_queue_has_a_name_and_an_access_mode),
        CHILD_TEST(first_message_gives_notice_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
