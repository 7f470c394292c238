/* Gathers the evidence for a finding and sends it to the launcher. */
#include <sha2.h>
#include <string.h>
#include <xxhash.h>

#include "base/channel.h"
#include "base/hash.h"
#include "base/memory.h"
#include "gofer/protocol/launcher.h"
#include "policy/policy.h"
#include "sentry/core/config.h"
#include "sentry/ptrace/x86_64/registers.h"
#include "sentry/task/account.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/testbed/internal.h"
#include "sentry/vfs/file.h"

#define LARGEST_HASHED_FILE (256 * MIB)
#define HASH_CHUNK_BYTES (256 * KIB)

static void digest_file(struct task *task, struct file *file, struct file_digest *digest)
{
    AUTO_FREE char *chunk = mem_alloc_raw(HASH_CHUNK_BYTES);
    XXH64_state_t xxhash;
    SHA2_CTX sha256;
    long count = -1;

    if (!chunk || (uint64_t)file->inode->attributes.size > LARGEST_HASHED_FILE)
        return;
    XXH64_reset(&xxhash, 0);
    SHA256Init(&sha256);
    /* Another process may be making the file longer. */
    while (digest->size <= LARGEST_HASHED_FILE && !task_must_exit(task) &&
           (count = file_read_bytes(task, file, chunk, HASH_CHUNK_BYTES, (int64_t)digest->size)) > 0) {
        XXH64_update(&xxhash, chunk, count);
        SHA256Update(&sha256, (const uint8_t *)chunk, count);
        digest->size += count;
        fiber_yield(task->kernel->loop);
    }
    digest->is_known = count == 0;
    digest->xxhash = XXH64_digest(&xxhash);
    SHA256Final(digest->sha256, &sha256);
}

static void list_ancestry(const struct task *task, struct finding_record *record)
{
    const struct process *process = task->process;

    do {
        record->ancestry[record->ancestor_count].pid = process->pid;
        record->ancestry[record->ancestor_count].process = process->leader->comm;
        process = process->parent;
    } while (++record->ancestor_count < FINDING_MOST_ANCESTORS && process && !process_is_reaper(process));
}

static void send_finding(struct task *task, const struct suspicion *suspicion, const char *target)
{
    struct finding_record record = { .rule = suspicion->rule,
                                     .command = process_command(task->process),
                                     .target = target };
    CLEANUP(snapshot_free) struct guest_snapshot snapshot = { .sent = &record.snapshot };
    AUTO_CALL_TEXT struct call_text text = { 0 };
    struct platform_trap call = { .kind = TRAP_SYSCALL };

    if (suspicion->call)
        call = *suspicion->call;
    else
        registers_get_call(task, &call.number, call.args);
    call_text_begin(&text, task, &call);
    call_text_finish(&text, task, &call, suspicion->result);
    record.call = text.decoded;
    if (suspicion->file)
        digest_file(task, suspicion->file, &record.digest);
    snapshot_take(&snapshot, task);
    list_ancestry(task, &record); /* last, since it borrows from processes that may go while this task is parked */

    observe_flush(task->kernel); /* what led up to it comes first in the log */
    struct wire_writer notice = wire_writer_on(task->kernel->testbed->notice, CHANNEL_MAX_MESSAGE);
    write_u32(&notice, SENTRY_FINDING);
    finding_record_write(&notice, &record);
    INVARIANT(!notice.failed);
    if (channel_send(task->kernel->config->control_fd, notice.data, notice.size, snapshot.fds,
                     record.snapshot.module_count, 0))
        kernel_end_all_tasks(task->kernel); /* nobody is watching any more */
}

void raise_finding(struct task *task, const struct suspicion *suspicion)
{
    struct kernel *kernel = task->kernel;
    const char *target = suspicion->target ? suspicion->target : "";
    uint64_t identity = hash_bytes(target, strlen(target), kernel->hash_seed + suspicion->rule);

    if (kernel->testbed->reported[suspicion->rule] < FINDING_MOST_PER_RULE &&
        testbed_tally(kernel, TALLY_REPORTED, task->process->pid, identity) <= 1) {
        kernel->testbed->reported[suspicion->rule]++;
        send_finding(task, suspicion, target);
    }
    if (kernel->policy->testbed.kills_on_finding)
        kernel_end_all_tasks(kernel);
}
