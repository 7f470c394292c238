/* Memory policies. A sandbox has one memory node, so every valid policy places pages alike, and is only remembered. */
#include <linux/mempolicy.h>

#include "sentry/mm/map.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"
#include "syscalls/memory/handlers.h"

#define WORD_BITS 64
#define MAX_NODE_BITS (PAGE_BYTES * 8)
#define ONLY_NODE 1 /* as a mask */

/* Reads the first word of a guest's node mask, which is all that can name our node. */
static int read_nodes(struct task *task, guest_addr mask, uint64_t max_node, uint64_t *nodes)
{
    uint64_t bits = max_node - 1;

    *nodes = 0;
    if (mask.value == 0 || bits == 0)
        return 0;
    if (bits > MAX_NODE_BITS)
        return -EINVAL;
    int error = copy_from_guest(task, nodes, mask, sizeof(*nodes));
    if (bits < WORD_BITS)
        *nodes &= (UINT64_C(1) << bits) - 1;
    return error;
}

/* Returns the policy as get_mempolicy will show it, or a negative errno. */
static int decode_policy(struct task *task, int mode, guest_addr mask, uint64_t max_node)
{
    int kind = mode & ~MPOL_MODE_FLAGS;
    uint64_t nodes;

    if (kind < 0 || kind >= MPOL_MAX || ((mode & MPOL_F_STATIC_NODES) && (mode & MPOL_F_RELATIVE_NODES)))
        return -EINVAL;
    int error = read_nodes(task, mask, max_node, &nodes);
    if (error)
        return error;
    if (kind == MPOL_DEFAULT || kind == MPOL_LOCAL)
        return nodes == 0 ? kind : -EINVAL;
    if (kind == MPOL_PREFERRED && nodes == 0)
        return MPOL_LOCAL;
    return nodes & ONLY_NODE ? mode : -EINVAL;
}

long sys_set_mempolicy(struct task *task, const struct syscall_args *args)
{
    int policy = decode_policy(task, arg_int(args, 0), arg_addr(args, 1), arg_u64(args, 2));

    if (policy < 0)
        return policy;
    task->mm->memory_policy = policy;
    return 0;
}

static int check_mapped(struct task *task, uint64_t address, uint64_t length)
{
    int error = map_check_range(task, address, length);
    return error == -ENOMEM ? -EFAULT : error;
}

long sys_mbind(struct task *task, const struct syscall_args *args)
{
    unsigned flags = arg_u32(args, 5);
    int policy = decode_policy(task, arg_int(args, 2), arg_addr(args, 3), arg_u64(args, 4));

    if (policy < 0)
        return policy;
    if (flags & ~(MPOL_MF_STRICT | MPOL_MF_MOVE | MPOL_MF_MOVE_ALL))
        return -EINVAL;
    if ((flags & MPOL_MF_MOVE_ALL) && !task_has_capability(task, CAP_SYS_NICE))
        return -EPERM;
    return check_mapped(task, arg_u64(args, 0), arg_u64(args, 1));
}

static int write_nodes(struct task *task, guest_addr mask, uint64_t max_node, uint64_t nodes)
{
    uint64_t size = ALIGN_UP(max_node - 1, WORD_BITS) / 8;

    if (size > PAGE_BYTES)
        return -EINVAL;
    return zero_guest(task, mask, size) ?: copy_to_guest(task, mask, &nodes, MIN(size, sizeof(nodes)));
}

long sys_get_mempolicy(struct task *task, const struct syscall_args *args)
{
    guest_addr mode = arg_addr(args, 0), mask = arg_addr(args, 1);
    uint64_t max_node = arg_u64(args, 2), address = arg_u64(args, 3), flags = arg_u64(args, 4);
    int policy = flags ? MPOL_DEFAULT : task->mm->memory_policy;
    bool names_node = flags == MPOL_F_MEMS_ALLOWED || (policy != MPOL_DEFAULT && policy != MPOL_LOCAL);

    if ((mask.value && max_node == 0) || (flags != MPOL_F_MEMS_ALLOWED && (flags & ~(MPOL_F_NODE | MPOL_F_ADDR))))
        return -EINVAL;
    if (flags != MPOL_F_MEMS_ALLOWED && !(flags & MPOL_F_ADDR) && address != 0)
        return -EINVAL;
    if (flags == MPOL_F_NODE && (task->mm->memory_policy & ~MPOL_MODE_FLAGS) != MPOL_INTERLEAVE)
        return -EINVAL;

    /* With MPOL_F_NODE the answer is node 0, which reads the same as MPOL_DEFAULT. */
    int error = flags & MPOL_F_ADDR ? check_mapped(task, ALIGN_DOWN(address, PAGE_BYTES), 1) : 0;
    if (!error && mode.value)
        error = copy_to_guest(task, mode, &policy, sizeof(policy));
    if (!error && mask.value)
        error = write_nodes(task, mask, max_node, names_node ? ONLY_NODE : 0);
    return error;
}
