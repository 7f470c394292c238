#include "launcher/turns.h"

#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/commands.h"
#include "review/host_tree.h"
#include "store/entry.h"
#include "support/say.h"

#define OPEN_FILES_MAX (64 * MIB)
#define UNASKED_TURNS_A_SECOND 50

struct open_files {
    struct buffer bytes;
    struct busy_file *items;
    size_t count;
};

static void open_files_free(struct open_files *files)
{
    buffer_free(&files->bytes);
    mem_free(files->items);
}

static bool read_open_files(struct open_files *files, int fd)
{
    struct open_file file;
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || read_open_file(fd, OPEN_FILES_MAX, &files->bytes) < 0)
        return false;
    for (size_t at = 0; at + sizeof file < files->bytes.size;) {
        const char *key = files->bytes.data + at + sizeof file;

        memcpy(&file, files->bytes.data + at, sizeof file);
        if (!MAKE_ROOM(files->items, files->count))
            return false;
        files->items[files->count++] =
            (struct busy_file){ held_key_is_valid(key) ? key : "", file.number, file.is_only_read, file.is_named };
        at += sizeof file + strlen(key) + 1;
    }
    return true;
}

static void take_turn(struct sandbox *sandbox, enum view_occasion occasion, uint32_t id, int fd, struct run_turn *turn,
                      struct view_answer *answer)
{
    CLEANUP(open_files_free) struct open_files files = { 0 };
    struct error error = { "out of memory" };
    int result = -1;

    bool ends_step = occasion == VIEW_AFTER_COMMAND || occasion == VIEW_AFTER_HOST_COMMIT;

    /* What a command that is still in flight has done so far is its own. */
    turn->seals = ends_step || !commands_are_in_flight(sandbox, id);
    turn->starts_command = occasion == VIEW_BEFORE_COMMAND;
    turn->words = ends_step ? command_words(sandbox, id) : NULL;
    turn->on_conflict = command_on_conflict(sandbox, occasion == VIEW_AFTER_COMMAND ? 0 : id);
    /* Nothing can be stopped now, and guests must have all of one side. */
    if (turn->on_conflict == ON_CONFLICT_STOP && (occasion == VIEW_AFTER_HOST_COMMIT || occasion == VIEW_ON_DEMAND))
        turn->on_conflict = ON_CONFLICT_HELD;
    strings_free(&sandbox->busy_keys);
    if (read_open_files(&files, fd)) {
        turn->busy = files.items;
        turn->busy_count = files.count;
        result = review_take_turn(sandbox->stores.run, turn, &error);
    }
    for (size_t index = 0; occasion == VIEW_ON_DEMAND && index < files.count; index++)
        if (*files.items[index].key && !files.items[index].is_only_read)
            strings_add(&sandbox->busy_keys, files.items[index].key);
    for (size_t index = 0; index < turn->notes.count; index++)
        if (!command_tell(sandbox, id, turn->notes.items[index]))
            say("%s", turn->notes.items[index]);
    sandbox->has_failed_to_settle = result < 0 || turn->has_failed;
    answer->has_sealed = turn->has_sealed;
    answer->error = result != 0 && occasion == VIEW_BEFORE_COMMAND && command_refuse(sandbox, id, &error) ? EBUSY : 0;
    /* The sentry's view no longer has what it has just given up. */
    if (turn->has_sealed && !turn->view.count && result < 0)
        sandbox_fail(sandbox, &error);
}

/* Turns cost the launcher time and the disk space, so a subverted sentry gets no more than it could need. */
static bool use_up_turn(struct sandbox *sandbox, enum view_occasion occasion)
{
    size_t seconds = (size_t)((monotonic_now() - sandbox->start_time) / NS_PER_SECOND);

    if (occasion != VIEW_AFTER_HOST_COMMIT)
        return sandbox->turns_left && sandbox->turns_left--;
    return sandbox->unasked_turns < (seconds + 1) * UNASKED_TURNS_A_SECOND && ++sandbox->unasked_turns;
}

bool turns_answer(struct sandbox *sandbox, struct wire_reader *request, int open_files)
{
    uint32_t occasion = read_u32(request), id = read_u32(request);
    struct view_answer answer = { 0 };
    struct run_turn turn = { 0 };

    if (!read_finished(request) || !sandbox->stores.run || occasion > VIEW_ON_DEMAND)
        return false;
    if (occasion == VIEW_AT_BOOT) {
        review_take_first_view(sandbox->stores.run, &turn.view);
    } else if (sandbox->stores.options.keeps && sandbox->phase != PHASE_STOPPED && use_up_turn(sandbox, occasion)) {
        take_turn(sandbox, occasion, id, open_files, &turn, &answer);
    }
    int result = channel_send(sandbox->processes.service_socket, &answer, sizeof answer, turn.view.fds, turn.view.count,
                              MSG_DONTWAIT);
    run_view_close(&turn.view);
    strings_free(&turn.notes);
    return result >= 0;
}
