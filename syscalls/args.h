/* Decoding a call's arguments. */
#pragma once

#include "sentry/core/syscall.h"

static inline int arg_int(const struct syscall_args *args, int index)
{
    return (int)args->values[index];
}

static inline uint32_t arg_u32(const struct syscall_args *args, int index)
{
    return (uint32_t)args->values[index];
}

static inline int64_t arg_i64(const struct syscall_args *args, int index)
{
    return (int64_t)args->values[index];
}

static inline uint64_t arg_u64(const struct syscall_args *args, int index)
{
    return args->values[index];
}

static inline guest_addr arg_addr(const struct syscall_args *args, int index)
{
    return GUEST_ADDR(args->values[index]);
}
