/* The requests that read or change a stopped tracee and leave it stopped. */
#include <elf.h>
#include <string.h>

#include "sentry/ptrace/internal.h"
#include "sentry/ptrace/x86_64/registers.h"
#include "sentry/signal/internal.h"
#include "sentry/signal/kill.h"
#include "sentry/signal/x86_64/frame.h"

#define MAX_ERRNO 4095

static long give_word(struct task *tracer, int error, uint64_t word, guest_addr to)
{
    return error ? error : copy_to_guest(tracer, to, &word, sizeof(word));
}

static long transfer_register_set(struct ptrace_state *state, bool writing, uint64_t set, guest_addr vector_address)
{
    struct iovec vector;

    if (copy_from_guest(state->tracer, &vector, vector_address, sizeof(vector)))
        return -EFAULT;
    long length = (writing ? registers_put_set : registers_get_set)(state->tracer, state->task, set,
                                                                    GUEST_ADDR(vector.iov_base), vector.iov_len);
    return give_word(state->tracer, MIN(length, 0), length, guest_add(vector_address, offsetof(struct iovec, iov_len)));
}

static long transfer_whole_set(struct ptrace_state *state, bool writing, uint64_t set, guest_addr address)
{
    size_t size = set == NT_PRSTATUS ? REGISTERS_GENERAL_BYTES : REGISTERS_FLOATING_BYTES;
    long length = (writing ? registers_put_set : registers_get_set)(state->tracer, state->task, set, address, size);

    return MIN(length, 0);
}

static long transfer_signal_info(struct ptrace_state *state, bool writing, guest_addr address)
{
    siginfo_t *current = state->stop->info, given;

    if (!current)
        return -EINVAL;
    if (!writing)
        return copy_to_guest(state->tracer, address, current, sizeof(*current));
    if (signal_info_from_guest(state->tracer, &given, address))
        return -EFAULT;
    *current = given;
    return 0;
}

static long transfer_mask(struct ptrace_state *state, bool writing, uint64_t size, guest_addr address)
{
    struct task_signals *signals = &state->task->signals;
    signal_set mask = signals->mask_is_temporary ? signals->saved_mask : signals->blocked;

    if (size != sizeof(mask))
        return -EINVAL;
    if (!writing)
        return copy_to_guest(state->tracer, address, &mask, sizeof(mask));
    if (copy_from_guest(state->tracer, &mask, address, sizeof(mask)))
        return -EFAULT;
    signals->mask_is_temporary = false;
    signal_set_mask(state->task, mask);
    return 0;
}

static long peek_queued_signals(struct ptrace_state *state, guest_addr range_address, guest_addr to)
{
    struct __ptrace_peeksiginfo_args range;
    struct task *task = state->task;
    long count = 0;

    if (copy_from_guest(state->tracer, &range, range_address, sizeof(range)))
        return -EFAULT;
    if ((range.flags & ~PTRACE_PEEKSIGINFO_SHARED) || range.nr < 0)
        return -EINVAL;
    const struct signal_queue *queue = range.flags ? &task->process->signals.queue : &task->signals.queue;
    list_for_each(entry, &queue->entries, struct queued_signal, link) {
        if (count == range.nr)
            break;
        if (range.off > 0) {
            range.off--;
            continue;
        }
        if (copy_to_guest(state->tracer, guest_add(to, count * sizeof(siginfo_t)), &entry->info, sizeof(siginfo_t)))
            return count ? count : -EFAULT;
        count++;
    }
    return count;
}

/* Returns how much of `info` means something at this stop. */
static size_t describe_call(struct task *task, const struct ptrace_stop *stop, struct __ptrace_syscall_info *info)
{
    bool is_seccomp = stop->code >> 8 == PTRACE_EVENT_SECCOMP;
    long number;

    if (stop->code != (SIGTRAP | SYSCALL_STOP_MARK) && !is_seccomp)
        return offsetof(struct __ptrace_syscall_info, entry);
    if (!is_seccomp && stop->message == MESSAGE_SYSCALL_EXIT) {
        info->op = PTRACE_SYSCALL_INFO_EXIT;
        info->exit.rval = frame_result(task);
        info->exit.is_error = info->exit.rval < 0 && info->exit.rval >= -MAX_ERRNO;
        return offsetof(struct __ptrace_syscall_info, exit.is_error) + sizeof(info->exit.is_error);
    }
    registers_get_call(task, &number, info->entry.args);
    info->entry.nr = number;
    info->op = is_seccomp ? PTRACE_SYSCALL_INFO_SECCOMP : PTRACE_SYSCALL_INFO_ENTRY;
    if (!is_seccomp)
        return offsetof(struct __ptrace_syscall_info, seccomp.ret_data);
    info->seccomp.ret_data = stop->message;
    return offsetof(struct __ptrace_syscall_info, seccomp.ret_data) + sizeof(info->seccomp.ret_data);
}

static long get_call_info(struct ptrace_state *state, uint64_t capacity, guest_addr to)
{
    struct __ptrace_syscall_info info;

    memset(&info, 0, sizeof(info));
    size_t size = describe_call(state->task, state->stop, &info);
    info.arch = REGISTERS_ARCHITECTURE;
    info.instruction_pointer = registers_instruction(state->task);
    info.stack_pointer = frame_stack_pointer(state->task);
    return copy_to_guest(state->tracer, to, &info, MIN(size, capacity)) ? -EFAULT : (long)size;
}

long ptrace_inspect(struct ptrace_state *state, long request, uint64_t address, uint64_t data)
{
    struct task *tracee = state->task;
    uint64_t word = 0;
    int error;

    switch (request) {
    case PTRACE_PEEKTEXT:
    case PTRACE_PEEKDATA:
        error = platform_peek(tracee->thread, GUEST_ADDR(address), &word) ? -EIO : 0;
        return give_word(state->tracer, error, word, GUEST_ADDR(data));
    case PTRACE_POKETEXT:
    case PTRACE_POKEDATA:
        return platform_poke(tracee->thread, GUEST_ADDR(address), data) ? -EIO : 0;
    case PTRACE_PEEKUSER:
        error = registers_peek(tracee, address, &word);
        return give_word(state->tracer, error, word, GUEST_ADDR(data));
    case PTRACE_POKEUSER:
        return registers_poke(tracee, address, data);
    case PTRACE_GETREGS:
    case PTRACE_SETREGS:
        return transfer_whole_set(state, request == PTRACE_SETREGS, NT_PRSTATUS, GUEST_ADDR(data));
    case PTRACE_GETFPREGS:
    case PTRACE_SETFPREGS:
        return transfer_whole_set(state, request == PTRACE_SETFPREGS, NT_PRFPREG, GUEST_ADDR(data));
    case PTRACE_GETREGSET:
    case PTRACE_SETREGSET:
        return transfer_register_set(state, request == PTRACE_SETREGSET, address, GUEST_ADDR(data));
    case PTRACE_GETSIGINFO:
    case PTRACE_SETSIGINFO:
        return transfer_signal_info(state, request == PTRACE_SETSIGINFO, GUEST_ADDR(data));
    case PTRACE_GETSIGMASK:
    case PTRACE_SETSIGMASK:
        return transfer_mask(state, request == PTRACE_SETSIGMASK, address, GUEST_ADDR(data));
    case PTRACE_PEEKSIGINFO:
        return peek_queued_signals(state, GUEST_ADDR(address), GUEST_ADDR(data));
    case PTRACE_GETEVENTMSG:
        return give_word(state->tracer, 0, state->stop->message, GUEST_ADDR(data));
    case PTRACE_GET_SYSCALL_INFO:
        return get_call_info(state, address, GUEST_ADDR(data));
    default:
        return -EIO;
    }
}
