/*
 * execve in two halves. The first opens, reads and checks all that the new program needs, and may fail freely. The
 * second ends the other threads, has the host replace the image with the stub, and maps the program beside it.
 */
#include "sentry/loader/exec.h"

#include <unistd.h>

#include "base/memory.h"
#include "sentry/fs/host/attempt.h"
#include "sentry/loader/script.h"
#include "sentry/loader/stack.h"
#include "sentry/loader/x86_64/abi.h"
#include "sentry/process/exec.h"
#include "sentry/signal/signal.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/testbed/testbed.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/file_capabilities.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/vfs.h"

#define MAX_SCRIPT_DEPTH 5

struct exec {
    struct task *task;
    char *path;            /* what the new program is told that it was called by */
    bool path_will_close;  /* it leads through a close-on-exec descriptor, so an interpreter could not open it */
    bool is_by_descriptor; /* it ends in a descriptor's number, which is no name for a process */
    guest_addr guest_argv;
    struct exec_arguments arguments;
    struct program_file program, interpreter;
    struct elf_image program_image, interpreter_image;
    struct mm *mm;
    const struct cred *cred;
    bool is_secure;
};

static void close_program(struct program_file *program)
{
    if (!program->file)
        return;
    inode_allow_writes(program->file->inode);
    file_put(TAKE(program->file));
}

static void exec_free(struct exec *exec)
{
    mem_free(exec->path);
    exec_arguments_free(&exec->arguments);
    elf_image_free(&exec->program_image);
    elf_image_free(&exec->interpreter_image);
    close_program(&exec->program);
    close_program(&exec->interpreter);
    mm_put(exec->mm);
    cred_put(exec->cred);
}

static int open_program(struct task *task, int dirfd, const char *name, unsigned walk, struct program_file *program)
{
    AUTO_PATH struct path path = { 0 };
    AUTO_FILE struct file *file = NULL;

    int error = path_resolve(task, dirfd, name, walk | WALK_TO_EXECUTE, &path);
    if (error)
        return error;
    if (inode_is_link(path_inode(&path)))
        return -ELOOP;
    error = vfs_open_executable(task, &path, &file);
    if (!error)
        error = inode_deny_writes(file->inode);
    if (error)
        return error;

    close_program(program);
    program->file = TAKE(file);
    long count = file_read_bytes(task, program->file, program->head, sizeof(program->head), 0);
    program->head_size = MAX(count, 0);
    return count < 0 ? (int)count : 0;
}

/* Replaces the program with its #! interpreter for as long as it is a script. */
static int follow_scripts(struct exec *exec)
{
    struct script_line lines[2]; /* this one, and the one that named this script */
    const char *script = exec->path;

    for (int depth = 0; is_script(exec->program.head, exec->program.head_size); depth++) {
        struct script_line *line = &lines[depth % 2];
        int error = script_parse(line, exec->program.head, exec->program.head_size);
        if (error)
            return error;
        if (exec->path_will_close)
            return -ENOENT;
        if (depth == MAX_SCRIPT_DEPTH)
            return -ELOOP;

        const char *with_argument[] = { line->interpreter, line->argument, script, NULL };
        const char *without[] = { line->interpreter, script, NULL };
        error = exec_arguments_replace_first(&exec->arguments, line->argument ? with_argument : without);
        if (!error)
            error = open_program(exec->task, AT_FDCWD, line->interpreter, WALK_FOLLOW, &exec->program);
        if (error)
            return error;
        script = line->interpreter;
    }
    return 0;
}

static int read_images(struct exec *exec)
{
    int error = elf_image_read(&exec->program_image, exec->task, &exec->program);
    if (error || !exec->program_image.interpreter)
        return error;
    error = open_program(exec->task, AT_FDCWD, exec->program_image.interpreter, WALK_FOLLOW, &exec->interpreter);
    if (error)
        return error;
    if (exec->interpreter.head_size < sizeof(Elf64_Ehdr))
        return -EIO;
    error = elf_image_read(&exec->interpreter_image, exec->task, &exec->interpreter);
    return error == -ENOEXEC ? -ELIBBAD : error;
}

static struct program_privileges privileges_of(struct task *task, const struct file *file)
{
    const struct attributes *attributes = &file->inode->attributes;

    if (!file->path.mount || (file->path.mount->flags & MS_NOSUID))
        return (struct program_privileges){ .uid = CRED_NO_ID, .gid = CRED_NO_ID };
    return (struct program_privileges){
        .uid = attributes->mode & S_ISUID ? attributes->uid : CRED_NO_ID,
        .gid = (attributes->mode & S_ISGID) && (attributes->mode & S_IXGRP) ? attributes->gid : CRED_NO_ID,
        .capabilities = file_capabilities_of(task, file->inode),
    };
}

static int prepare(struct exec *exec)
{
    int error = follow_scripts(exec);
    if (!error)
        error = read_images(exec);
    if (error)
        return error;
    struct program_privileges privileges = privileges_of(exec->task, exec->program.file);
    error = cred_for_exec(exec->task, &privileges, &exec->cred, &exec->is_secure);
    if (error)
        return error;
    exec->mm = mm_new();
    return exec->mm ? mm_set_executable(exec->mm, exec->program.file) : -ENOMEM;
}

static int load(struct exec *exec)
{
    struct task *task = exec->task;
    const struct elf_image *interpreter = exec->interpreter.file ? &exec->interpreter_image : NULL;
    struct stack_content stack = {
        .arguments = &exec->arguments, .path = exec->path, .program = &exec->program_image, .is_secure = exec->is_secure
    };

    int error = image_map(task, &exec->program_image, interpreter, stack_content_size(&stack), &stack.biases,
                          &task->mm->layout);
    if (!error)
        error = stack_write(task, &stack);
    if (error)
        return error;
    uint64_t entry = interpreter ? stack.biases.interpreter + interpreter->header.e_entry
                                 : stack.biases.program + exec->program_image.header.e_entry;
    abi_set_entry(task->thread, entry, task->mm->layout.first_stack_pointer);
    return 0;
}

/* Drops all that does not outlive an exec, and gives the task its new identity. */
static int leave_old_program(struct exec *exec)
{
    struct task *task = exec->task;
    const struct file *file = exec->program.file;

    int error = task->mm ? platform_exec(task->thread, exec->guest_argv) : 0;
    if (!error)
        error = fd_table_unshare(task);
    if (!error)
        error = signal_exec(task);
    if (error)
        return error;
    fd_close_on_exec(task);
    timers_exec(task->process);
    mm_put(task->mm);
    task->mm = TAKE(exec->mm);

    const char *name = exec->is_by_descriptor && file->path.dentry ? path_name(&file->path) : exec->path;
    bool is_readable = inode_permit(task, file->inode, R_OK) == 0;
    task_finish_exec(task, TAKE(exec->cred), exec->is_secure, name);
    if (!is_readable)
        task->process->is_dumpable = false;
    return 0;
}

static void audit(struct exec *exec)
{
    struct task *task = exec->task;
    char program[PATH_MAX];

    AUTO_FREE const char **arguments = string_list_to_vector(&exec->arguments.argv);
    bool has_name = file_format_path(task, exec->program.file, program, sizeof(program)) >= 0;
    observe_event(task, &(struct event){ .kind = EVENT_EXEC,
                                         .target = has_name ? program : exec->path,
                                         .number = process_parent_id(task->process),
                                         .arguments = arguments });
}

static int run(struct exec *exec)
{
    struct task *task = exec->task;
    AUTO_FILE struct file *named = file_get(exec->program.file);

    int error = prepare(exec);
    if (error)
        return error;
    attempt_commit(task->kernel);
    testbed_judge_exec(task, named, exec->program.file);
    error = task_must_exit(task) ? -EINTR : task_begin_exec(task);
    if (error)
        return error;

    error = leave_old_program(exec);
    if (!error)
        error = load(exec);
    if (error) {
        process_begin_exit(task->process, SIGSEGV);
        return error;
    }
    if (observe_is_auditing(task))
        audit(exec);
    return 0;
}

static int begin(struct exec *exec, int dirfd, const char *name, int flags)
{
    struct task *task = exec->task;
    unsigned walk = (flags & AT_SYMLINK_NOFOLLOW ? 0 : WALK_FOLLOW) | (flags & AT_EMPTY_PATH ? WALK_EMPTY : 0);

    exec_arguments_init(&exec->arguments, task);
    int error = open_program(task, dirfd, name, walk, &exec->program);
    if (error)
        return error;
    if (dirfd == AT_FDCWD || name[0] == '/') {
        exec->path = mem_strdup(name);
    } else {
        exec->is_by_descriptor = name[0] == '\0';
        exec->path = mem_format("/dev/fd/%d%s%s", dirfd, exec->is_by_descriptor ? "" : "/", name);
        exec->path_will_close = fd_table_closes_on_exec(task->fds, dirfd);
    }
    return exec->path ? 0 : -ENOMEM;
}

int exec_from_guest(struct task *task, int dirfd, const char *name, guest_addr argv, guest_addr envp, int flags)
{
    CLEANUP(exec_free) struct exec exec = { .task = task, .guest_argv = argv };

    int error = begin(&exec, dirfd, name, flags);
    if (!error)
        error = exec_arguments_from_guest(&exec.arguments, task, argv, envp);
    return error ? error : run(&exec);
}

int exec_first(struct task *task, const char *name, const char *const *argv, const char *const *envp)
{
    CLEANUP(exec_free) struct exec exec = { .task = task };

    int error = begin(&exec, AT_FDCWD, name, 0);
    if (!error)
        error = exec_arguments_from_vectors(&exec.arguments, argv, envp);
    if (!error)
        error = run(&exec);
    if (!error)
        testbed_trace_first_exec(task, name, argv);
    return error;
}
