/* Preloaded, it kills the process just before its $KILL_AT-th change to a file. Other processes are left alone. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

/* On this ABI any of these calls can be passed on as six integers. */
typedef long call(long, long, long, long, long, long);

static long victim, calls_left;
static call *system_call;

static long own_id(void)
{
    return system_call(SYS_getpid, 0, 0, 0, 0, 0);
}

__attribute__((constructor)) static void begin(void)
{
    system_call = (call *)dlsym(RTLD_NEXT, "syscall");
    calls_left = strtol(getenv("KILL_AT") ?: "0", NULL, 10);
    victim = own_id();
    unsetenv("LD_PRELOAD");
}

#define COUNTED(name)                                                       \
    long counted_##name(long, long, long, long, long, long) __asm__(#name); \
    long counted_##name(long a, long b, long c, long d, long e, long f)     \
    {                                                                       \
        if (own_id() == victim && --calls_left == 0)                        \
            raise(SIGKILL);                                                 \
        return ((call *)dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f);         \
    }

COUNTED(write)
COUNTED(pwrite)
COUNTED(copy_file_range)
COUNTED(fsync)
COUNTED(fdatasync)
COUNTED(rename)
COUNTED(renameat)
COUNTED(renameat2)
COUNTED(linkat)
COUNTED(symlinkat)
COUNTED(unlinkat)
COUNTED(mkdirat)
COUNTED(fchmod)
COUNTED(fchmodat)
COUNTED(futimens)
COUNTED(utimensat)
