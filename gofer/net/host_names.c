#include "gofer/net/host_names.h"

#include <string.h>
#include <sys/mman.h>

#include "base/channel.h"
#include "gofer/net/name_files.h"
#include "gofer/net/state.h"

#define WORD_SIZE (NET_NAME_SIZE + 1)
#define LAUNCHER_PATIENCE NS_PER_SECOND

static void copy_hosts(struct host_names *names, int fd, size_t size)
{
    void *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

    buffer_truncate(&names->hosts, 0);
    if (text != MAP_FAILED) {
        buffer_append(&names->hosts, text, size);
        munmap(text, size);
    }
}

static void take_answer(struct job *job, struct host_names *names)
{
    struct name_files_answer answer;
    struct channel_fds fds;
    long size;

    while ((size = channel_receive(names->launcher, &answer, sizeof(answer), &fds, MSG_DONTWAIT)) == -EAGAIN)
        if (job_wait(job, names->launcher, POLLIN, names->answer_deadline) < 0)
            return;
    names->is_awaiting_answer = false;
    if (size == sizeof(answer)) {
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is zero */
        names->generation += memcmp(&names->conf, &answer.conf, sizeof(answer.conf)) != 0;
        memcpy(&names->conf, &answer.conf, sizeof(answer.conf));
        if (fds.count > 0)
            copy_hosts(names, fds.fds[0], answer.hosts_size);
    }
    channel_fds_close(&fds);
}

void host_names_refresh(struct job *job)
{
    struct host_names *names = &job->gofer->names;

    fiber_mutex_lock(job->gofer->loop, &names->asking);
    if (names->is_awaiting_answer)
        take_answer(job, names);
    if (!names->is_awaiting_answer && channel_send(names->launcher, "", 1, NULL, 0, MSG_DONTWAIT) == 0) {
        names->is_awaiting_answer = true;
        names->answer_deadline = deadline_after(LAUNCHER_PATIENCE);
        take_answer(job, names);
    }
    fiber_mutex_unlock(&names->asking);
}

/* Copies the line's next word and moves past it. A word that is too long comes out empty. */
static bool next_word(const char **cursor, char word[WORD_SIZE])
{
    const char *start = *cursor + strspn(*cursor, " \t\r");
    size_t length = strcspn(start, " \t\r\n#");

    *cursor = start + length;
    *(char *)mempcpy(word, start, length < WORD_SIZE ? length : 0) = '\0';
    return length > 0;
}

static const char *next_line(const char *cursor)
{
    const char *end = strchr(cursor, '\n');

    return end ? end + 1 : NULL;
}

void host_names_find(const struct host_names *names, const char *name, struct address_list *list)
{
    char first[WORD_SIZE], alias[WORD_SIZE];
    struct net_address address;

    for (const char *cursor = buffer_text(&names->hosts); cursor; cursor = next_line(cursor))
        if (next_word(&cursor, first))
            while (next_word(&cursor, alias))
                if (strcasecmp(alias, name) == 0 && net_address_parse(first, &address))
                    address_list_add(list, &address);
}
