#include "sentry/control/command.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/control/builtin.h"
#include "sentry/control/linger.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/fs/stream/stream.h"
#include "sentry/limits/limits.h"
#include "sentry/loader/exec.h"
#include "sentry/process/spawn.h"
#include "sentry/signal/signal.h"
#include "sentry/task/account.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/path.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define FAILED_START_CODE 125

struct running_command {
    struct kernel *kernel;
    struct list link;
    struct exit_watcher watcher;
    struct command command; /* until it has been executed */
    struct tty *terminal;   /* likewise */
    int socket;             /* a built-in command's, or -1 */
    struct account *account;
    uint32_t id;
    int pid;
    int error; /* why it did not start, or 0 */
    enum spawn_step failed_step;
    int status;
    bool is_step;
    struct lingering linger; /* once it has exited */
};

static void report_usage(struct kernel *kernel)
{
    uint8_t storage[32];
    struct wire_writer notice = wire_writer_on(storage, sizeof(storage));
    struct usage usage = sandbox_cpu_usage(kernel);

    write_u32(&notice, SENTRY_USAGE);
    write_u64(&notice, usage.user_ns + usage.system_ns);
    write_u64(&notice, limits_peak_memory(kernel));
    launcher_notify(kernel, &notice);
}

static void report_end(struct kernel *kernel, const struct running_command *running, int status)
{
    uint8_t storage[32];
    struct wire_writer notice = wire_writer_on(storage, sizeof(storage));

    observe_flush(kernel);
    report_usage(kernel);
    write_u32(&notice, running->error ? SENTRY_SPAWN_FAILED : SENTRY_EXITED);
    write_u32(&notice, running->id);
    if (running->error) {
        write_u32(&notice, running->failed_step);
        write_u32(&notice, -running->error);
    } else {
        struct usage usage = account_usage(kernel, running->account);

        write_u32(&notice, status);
        write_u64(&notice, usage.user_ns + usage.system_ns);
        write_u64(&notice, MAX(running->account->memory.peak, usage.peak_resident_kib * KIB));
    }
    launcher_notify(kernel, &notice);
}

static void report_loaded(const struct running_command *running)
{
    uint8_t storage[8];
    struct wire_writer notice = wire_writer_on(storage, sizeof(storage));

    write_u32(&notice, SENTRY_LOADED);
    write_u32(&notice, running->id);
    launcher_notify(running->kernel, &notice);
}

static void finish(struct running_command *running, int status)
{
    if (running->is_step && !running->error)
        holder_take_turn(running->kernel, VIEW_AFTER_COMMAND, running->id);
    report_end(running->kernel, running, status);
    list_remove(&running->link);
    command_unload(&running->command);
    tty_put(running->terminal);
    close_variable(&running->socket);
    account_put(running->account);
    mem_free(running);
}

static void on_lingered(struct lingering *linger)
{
    struct running_command *running = container_of(linger, struct running_command, linger);

    tty_end_session(linger->session);
    session_put(linger->session);
    finish(running, running->status);
}

static void on_exited(struct exit_watcher *watcher, struct process *process)
{
    struct running_command *running = container_of(watcher, struct running_command, watcher);

    running->status = process->exit_status;
    running->linger = (struct lingering){ .session = session_get(process_session(process)),
                                          .command = running->id,
                                          .ended = on_lingered };
    if (running->status == SIGKILL || process == running->kernel->tasks->init)
        on_lingered(&running->linger);
    else
        linger_begin(&running->linger);
}

void commands_stop_lingering(struct list *commands)
{
    list_for_each_safe(running, commands, struct running_command, link)
        if (running->linger.session)
            linger_end(&running->linger);
}

static int enter_directory(struct task *task, const char *directory)
{
    AUTO_PATH struct path path = { 0 };
    int result = path_resolve(task, AT_FDCWD, directory, WALK_FOLLOW | WALK_DIRECTORY, &path);

    return result < 0 ? result : fs_change_directory(task, &path);
}

/* As execvp() does, it gives a file that is in no known format to the shell. */
static int exec_file(struct task *task, const char *path, const struct command *command)
{
    int result = exec_first(task, path, command->arguments, command->environment);
    if (result != -ENOEXEC)
        return result;

    size_t count = 0;
    while (command->arguments[count])
        count++;

    AUTO_FREE const char **arguments = mem_alloc_array(count + 2, sizeof(*arguments));
    if (!arguments)
        return -ENOMEM;
    arguments[0] = "/bin/sh";
    arguments[1] = path;
    memcpy(arguments + 2, command->arguments + 1, (count - 1) * sizeof(*arguments));
    return exec_first(task, arguments[0], arguments, command->environment) == 0 ? 0 : -ENOEXEC;
}

static const char *search_path_of(const struct command *command)
{
    for (const char *const *variable = command->environment; *variable; variable++)
        if (strncmp(*variable, "PATH=", 5) == 0)
            return *variable + 5;
    return DEFAULT_PATH;
}

static int exec_searching(struct task *task, const struct command *command)
{
    const char *name = command->arguments[0];
    int failure = -ENOENT;

    if (!*name || strchr(name, '/'))
        return exec_file(task, name, command);
    for (const char *folder = search_path_of(command);; folder++) {
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        bool fits = snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "", name) < PATH_MAX;
        int result = fits ? exec_file(task, path, command) : -ENOENT;

        if (result == -EACCES)
            failure = result;
        else if (result != -ENOENT && result != -ENOTDIR)
            return result;
        folder += length;
        if (!*folder)
            return failure;
    }
}

static int take_identity(struct task *task, const struct policy_identity *identity)
{
    const struct cred *cred = cred_new(identity);

    if (!cred)
        return -ENOMEM;
    task_set_cred(task, cred);
    task->no_new_privileges |= identity->no_new_privileges;
    task->fs->umask = identity->umask & ACCESSPERMS;
    return 0;
}

static int become_command(struct task *task, int error, void *argument)
{
    struct running_command *running = argument;

    if (error < 0) {
        running->error = task_must_exit(task) ? 0 : error;
        return FAILED_START_CODE;
    }
    if (running->terminal)
        tty_make_controlling(running->terminal, task->process);
    tty_put(TAKE(running->terminal));

    /* `docker top` shows what the host says. */
    if (running->kernel->policy->command_is_init)
        task_title_on_host(task, running->command.arguments);
    if (running->command.has_identity)
        running->error = take_identity(task, &running->command.identity);
    if (!running->error) {
        running->failed_step = SPAWN_STEP_DIRECTORY;
        running->error = enter_directory(task, running->command.directory);
    }
    if (!running->error && running->command.builtin) {
        report_loaded(running);
        process_begin_exit(task->process, exit_code_status(builtin_run(task, &running->command, running->socket)));
        return FAILED_START_CODE; /* which only keeps it out of the guest: the first status stands */
    }
    if (!running->error) {
        running->failed_step = SPAWN_STEP_EXEC;
        running->error = exec_searching(task, &running->command);
    }
    command_unload(&running->command);
    if (!running->error)
        report_loaded(running);
    if (task_must_exit(task))
        running->error = 0;
    return running->error || task_must_exit(task) ? FAILED_START_CODE : 0;
}

static int spawn(struct running_command *running, int fds[static SPAWN_FD_COUNT])
{
    struct kernel *kernel = running->kernel;
    int result = command_load(&running->command, fds[0]);
    if (result < 0)
        return result;

    running->is_step = running->command.is_step;
    if (running->is_step && (result = holder_take_turn(kernel, VIEW_BEFORE_COMMAND, running->id)) < 0)
        return result;

    running->account = account_new(kernel, running->id);
    struct spawn_request request = {
        .fds = fd_table_new(),
        .fs = fs_context_new(kernel),
        .start = become_command,
        .argument = running,
        .watcher = &running->watcher,
        .account = running->account,
    };
    result = -ENOMEM;
    if (request.fds && request.fs && request.account && running->command.builtin) {
        running->socket = take_fd(&fds[1]);
        result = 0;
    } else if (request.fds && request.fs && request.account) {
        int streams[] = { take_fd(&fds[1]), take_fd(&fds[2]), take_fd(&fds[3]) };

        request.fs->umask = kernel->policy->identity.umask;
        result = streams_install(kernel, request.fds, streams, running->command.terminal_mask, &running->terminal);
    }
    if (result == 0)
        return process_spawn(kernel, &request);
    if (request.fds)
        fd_table_put(request.fds);
    fs_context_put(request.fs);
    return result;
}

void command_start(struct kernel *kernel, struct list *commands, uint32_t id, int fds[static SPAWN_FD_COUNT])
{
    struct running_command *running = NEW(struct running_command);

    if (!running) {
        report_end(kernel, &(struct running_command){ .id = id, .error = -ENOMEM }, 0);
        return;
    }
    *running = (struct running_command){ .kernel = kernel, .socket = -1, .id = id, .watcher.exited = on_exited };
    list_append(commands, &running->link);
    kernel_refresh_host_files(kernel);
    running->pid = spawn(running, fds);
    if (running->pid < 0) {
        running->error = running->pid;
        finish(running, 0);
    }
}

/* `leader` is the command's first process, or NULL once that has ended. */
static bool is_in_scope(const struct process *process, uint32_t id, const struct process *leader,
                        enum signal_scope scope)
{
    if (scope == SIGNAL_SCOPE_COMMAND)
        return process_command(process) == id;
    if (!leader)
        return false;
    if (scope == SIGNAL_SCOPE_SANDBOX)
        return true;
    if (scope == SIGNAL_SCOPE_PROCESS || !process->group)
        return process == leader;
    return scope == SIGNAL_SCOPE_GROUP ? process->group == leader->group
                                       : process->group->session == leader->group->session;
}

void command_signal(struct kernel *kernel, struct list *commands, uint32_t id, uint32_t signo, enum signal_scope scope)
{
    const struct process *leader = NULL;

    list_for_each_safe(running, commands, struct running_command, link) {
        if (running->id == id && running->linger.session)
            linger_end(&running->linger);
        else if (running->id == id)
            leader = process_find(kernel, running->pid);
    }
    if (signo == 0 || signo > SIGNAL_MAX)
        return;
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link)
        if (is_in_scope(process, id, leader, scope))
            signal_raise_process(process, (int)signo);
}
