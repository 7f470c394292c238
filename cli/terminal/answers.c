#include "cli/terminal/answers.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"

/* After such a pause, what looked like the start of a sequence was the Escape key. */
#define SEQUENCE_GAP (100 * NS_PER_MS)
#define SILENCE_MS 1000
#define DISCARD_PATIENCE (10 * NS_PER_SECOND)

/* Some keys are sequences too, as Ctrl-Z is under kitty's protocol or modifyOtherKeys. No answer ends as they do. */
static bool is_key(const struct vt_token *token)
{
    return (token->kind == VT_CONTROL && token->final != '\a') ||
           (token->kind == VT_CSI && !token->prefix && (token->final == 'u' || token->final == '~'));
}

static void on_token(void *context, const struct vt_token *token)
{
    struct answers *answers = context;

    if (token->kind == VT_CSI && token->prefix == '?' && token->final == 'c')
        answers->attributes_owed -= answers->attributes_owed > 0;
    else if (is_key(token))
        answers->key_time = answers->input_time;
}

void answers_scan(struct answers *answers, const char *bytes, size_t size)
{
    int64_t now = monotonic_now();

    if (now - answers->input_time > SEQUENCE_GAP && answers->parser.state != VT_IN_CSI)
        answers->parser.state = VT_IN_TEXT;
    answers->input_time = now;
    vt_parse(&answers->parser, bytes, size, on_token, answers);
}

/* A byte at a time, so that keys that follow the answer stay for the shell. */
void answers_discard(struct answers *answers, int fd)
{
    int64_t deadline = deadline_after(DISCARD_PATIENCE);
    char byte;

    while (answers->attributes_owed && monotonic_now() < deadline &&
           poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, SILENCE_MS) > 0) {
        long count = host_result(read(fd, &byte, sizeof(byte)));
        if (count > 0)
            answers_scan(answers, &byte, sizeof(byte));
        else if (count != -EAGAIN)
            break;
    }
    answers->attributes_owed = 0;
}
