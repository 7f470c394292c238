/*
 * Format 1 had a folder for each area, with a `journal` and its content in `data/`. That is an open layer in all but
 * place, so each is moved into a run's folder, and is then sealed as any killed run's is. No content is copied, and
 * after a kill at any point it goes on from there.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "review/holdings.h"
#include "state/record.h"
#include "store/journal.h"
#include "support/files.h"

static const struct {
    const char *folder;
    char area;
} old_areas[] = { { "home", HELD_AREA_HOME }, { "git", HELD_AREA_GIT }, { "workspace", HELD_AREA_WORKSPACE } };

static int move_area(struct holdings *holdings, int folder, char area)
{
    CLEANUP(held_run_close) struct held_run run = HELD_RUN_CLOSED;
    AUTO_BUFFER struct buffer words = { 0 };
    char journal[32];

    snprintf(journal, sizeof journal, "data/%d", JOURNAL_NUMBER);
    if (renameat(folder, "journal", folder, journal) < 0 && errno != ENOENT)
        return -errno;
    if (faccessat(folder, journal, F_OK, 0) < 0)
        return errno == ENOENT ? 0 : -errno;

    /* That release masked nothing. */
    const struct held_about about = { HELD_RUN_KEEPS | HELD_RUN_SHOWS, (uint32_t)area };
    buffer_append(&words, holdings->state.name, strlen(holdings->state.name) + 1);
    int result = holdings_note_shown(holdings) ?: held_run_begin(&run, &holdings->store, about, &words);
    if (result == 0 &&
        (syncfs(run.folder) < 0 || renameat(folder, "data", run.folder, held_layer_name(run.layer).text) < 0))
        result = -errno;
    return result;
}

int migrate_store(struct holdings *holdings)
{
    int sandbox = holdings->store.folder, result = 0;

    for (size_t index = 0; result == 0 && index < ARRAY_SIZE(old_areas); index++) {
        AUTO_CLOSE int folder = openat(sandbox, old_areas[index].folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (folder < 0)
            result = errno == ENOENT ? 0 : -errno;
        else
            result =
                move_area(holdings, folder, old_areas[index].area) ?: remove_tree(sandbox, old_areas[index].folder);
    }
    if (result < 0)
        return result;
    result = remove_tree(sandbox, "home-base");
    return result == 0 || result == -ENOENT ? state_record_upgrade(&holdings->state) : result;
}
