#include "policy/capability.h"

#include <linux/capability.h>

#define BIT(name) (UINT64_C(1) << CAP_##name)
#define NAMED(name) [CAP_##name] = "CAP_" #name

#define DOCKER_DEFAULT                                                                                       \
    (BIT(CHOWN) | BIT(DAC_OVERRIDE) | BIT(FOWNER) | BIT(FSETID) | BIT(KILL) | BIT(SETGID) | BIT(SETUID) |    \
     BIT(SETPCAP) | BIT(NET_BIND_SERVICE) | BIT(NET_RAW) | BIT(SYS_CHROOT) | BIT(MKNOD) | BIT(AUDIT_WRITE) | \
     BIT(SETFCAP))
/* These have no power beyond the sandbox, so a guest root has them too: it can mount a tmpfs and trace anyone. */
#define ALSO_BY_DEFAULT (BIT(SYS_ADMIN) | BIT(SYS_PTRACE) | BIT(DAC_READ_SEARCH) | BIT(IPC_OWNER) | BIT(LEASE))

const char *capability_name(int capability)
{
    static const char *const names[CAPABILITY_COUNT] = {
        NAMED(CHOWN),
        NAMED(DAC_OVERRIDE),
        NAMED(DAC_READ_SEARCH),
        NAMED(FOWNER),
        NAMED(FSETID),
        NAMED(KILL),
        NAMED(SETGID),
        NAMED(SETUID),
        NAMED(SETPCAP),
        NAMED(LINUX_IMMUTABLE),
        NAMED(NET_BIND_SERVICE),
        NAMED(NET_BROADCAST),
        NAMED(NET_ADMIN),
        NAMED(NET_RAW),
        NAMED(IPC_LOCK),
        NAMED(IPC_OWNER),
        NAMED(SYS_MODULE),
        NAMED(SYS_RAWIO),
        NAMED(SYS_CHROOT),
        NAMED(SYS_PTRACE),
        NAMED(SYS_PACCT),
        NAMED(SYS_ADMIN),
        NAMED(SYS_BOOT),
        NAMED(SYS_NICE),
        NAMED(SYS_RESOURCE),
        NAMED(SYS_TIME),
        NAMED(SYS_TTY_CONFIG),
        NAMED(MKNOD),
        NAMED(LEASE),
        NAMED(AUDIT_WRITE),
        NAMED(AUDIT_CONTROL),
        NAMED(SETFCAP),
        NAMED(MAC_OVERRIDE),
        NAMED(MAC_ADMIN),
        NAMED(SYSLOG),
        NAMED(WAKE_ALARM),
        NAMED(BLOCK_SUSPEND),
        NAMED(AUDIT_READ),
        NAMED(PERFMON),
        NAMED(BPF),
        NAMED(CHECKPOINT_RESTORE),
    };

    return names[capability];
}

uint64_t capabilities_after(uint64_t added, uint64_t dropped)
{
    if (added == CAPABILITIES_ALL)
        return CAPABILITIES_ALL & ~dropped;
    return ((DOCKER_DEFAULT | ALSO_BY_DEFAULT) & ~dropped) | added;
}
