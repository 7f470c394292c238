#include "base/bpf.h"

#include <string.h>

#include "base/memory.h"

static bool alu_is_valid(struct sock_filter step)
{
    bool constant = BPF_SRC(step.code) == BPF_K;

    switch (step.code & ~BPF_X) {
    case BPF_ALU | BPF_ADD:
    case BPF_ALU | BPF_SUB:
    case BPF_ALU | BPF_MUL:
    case BPF_ALU | BPF_AND:
    case BPF_ALU | BPF_OR:
    case BPF_ALU | BPF_XOR:
        return true;
    case BPF_ALU | BPF_NEG:
        return constant;
    case BPF_ALU | BPF_DIV:
        return !constant || step.k != 0;
    case BPF_ALU | BPF_LSH:
    case BPF_ALU | BPF_RSH:
        return !constant || step.k < 32;
    default:
        return false;
    }
}

static bool is_branch(struct sock_filter step)
{
    int test = step.code & ~(BPF_X | BPF_JMP);

    return BPF_CLASS(step.code) == BPF_JMP &&
           (test == BPF_JEQ || test == BPF_JGT || test == BPF_JGE || test == BPF_JSET);
}

static bool step_is_valid(struct sock_filter step, size_t following)
{
    switch (step.code) {
    case BPF_LD | BPF_W | BPF_ABS:
        return step.k < sizeof(struct seccomp_data) && step.k % 4 == 0;
    case BPF_LD | BPF_MEM:
    case BPF_LDX | BPF_MEM:
    case BPF_ST:
    case BPF_STX:
        return step.k < BPF_MEMWORDS;
    case BPF_LD | BPF_W | BPF_LEN:
    case BPF_LDX | BPF_W | BPF_LEN:
    case BPF_LD | BPF_IMM:
    case BPF_LDX | BPF_IMM:
    case BPF_MISC | BPF_TAX:
    case BPF_MISC | BPF_TXA:
    case BPF_RET | BPF_K:
    case BPF_RET | BPF_A:
        return true;
    case BPF_JMP | BPF_JA:
        return step.k < following;
    default:
        return is_branch(step) ? step.jt < following && step.jf < following : alu_is_valid(step);
    }
}

/* No path may load a scratch word that it has not stored. */
static bool loads_follow_stores(const struct sock_filter *program, size_t length)
{
    uint16_t stored_at[BPF_MAXINSNS];
    uint16_t stored = 0;

    memset(stored_at, 0xff, sizeof stored_at);
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = program[at];
        stored &= stored_at[at];
        if (step.code == BPF_ST || step.code == BPF_STX) {
            stored |= 1 << step.k;
        } else if (step.code == (BPF_LD | BPF_MEM) || step.code == (BPF_LDX | BPF_MEM)) {
            if (!(stored & 1 << step.k))
                return false;
        } else if (BPF_CLASS(step.code) == BPF_JMP) {
            stored_at[at + 1 + (is_branch(step) ? step.jt : step.k)] &= stored;
            stored_at[at + 1 + (is_branch(step) ? step.jf : step.k)] &= stored;
            stored = UINT16_MAX;
        }
    }
    return true;
}

bool bpf_is_valid(const struct sock_filter *program, size_t length)
{
    if (length == 0 || length > BPF_MAXINSNS || BPF_CLASS(program[length - 1].code) != BPF_RET)
        return false;
    for (size_t at = 0; at < length; at++) {
        if (!step_is_valid(program[at], length - at - 1))
            return false;
    }
    return loads_follow_stores(program, length);
}

static uint32_t compute(int operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

static size_t jump_distance(struct sock_filter step, uint32_t a, uint32_t b)
{
    int test = BPF_OP(step.code);

    if (test == BPF_JA)
        return step.k;
    bool taken = test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : (a & b) != 0;
    return taken ? step.jt : step.jf;
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call, const uint32_t *scratch)
{
    uint32_t word = step.k;

    if (BPF_MODE(step.code) == BPF_ABS)
        memcpy(&word, (const char *)call + step.k, sizeof word);
    else if (BPF_MODE(step.code) == BPF_MEM)
        word = scratch[step.k];
    else if (BPF_MODE(step.code) == BPF_LEN)
        word = sizeof *call;
    return word;
}

uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, scratch[BPF_MEMWORDS] = { 0 };

    for (const struct sock_filter *step = program;; step++) {
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(*step, call, scratch);
            break;
        case BPF_LDX:
            x = load(*step, call, scratch);
            break;
        case BPF_ST:
        case BPF_STX:
            scratch[step->k] = step->code == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (BPF_OP(step->code) == BPF_DIV && operand == 0)
                return 0;
            a = compute(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            step += jump_distance(*step, a, operand);
            break;
        case BPF_MISC:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
            break;
        default:
            return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        }
    }
}

/* What is known of the accumulator where an instruction starts. */
struct knowledge {
    bool reached, known;
    uint32_t value;
};

static void flow_into(struct knowledge *next, struct knowledge state)
{
    if (next->reached)
        next->known &= state.known && state.value == next->value;
    else
        *next = state;
}

bool bpf_may_return(const struct sock_filter *program, size_t length, uint32_t arch, int number, uint32_t action)
{
    AUTO_FREE struct knowledge *states = mem_alloc_array(length, sizeof *states);

    if (!states)
        return true;
    states[0].reached = true;
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = program[at];
        struct knowledge state = states[at];
        if (!state.reached)
            continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            if (BPF_RVAL(step.code) == BPF_A || (step.k & SECCOMP_RET_ACTION_FULL) == action)
                return true;
        } else if (is_branch(step) && (!state.known || BPF_SRC(step.code) == BPF_X)) {
            flow_into(&states[at + 1 + step.jt], state);
            flow_into(&states[at + 1 + step.jf], state);
        } else if (BPF_CLASS(step.code) == BPF_JMP) {
            flow_into(&states[at + 1 + jump_distance(step, state.value, step.k)], state);
        } else {
            state.known = step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k <= offsetof(struct seccomp_data, arch);
            state.value = step.k == offsetof(struct seccomp_data, nr) ? (uint32_t)number : arch;
            flow_into(&states[at + 1], state);
        }
    }
    return false;
}
