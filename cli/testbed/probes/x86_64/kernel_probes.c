/* Probes for parts of the host kernel that have had exploitable flaws, or that lead out of a container. */
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/testbed/probes/probes.h"

#define GETPID_32_BIT 20
#define X32_CALL_BIT 0x40000000
#define NO_ADDRESS 1L /* never mapped, and unlike NULL it asks for nothing */
#define INVALID (-1L)

/* The call cannot succeed. If it gets as far as complaining about its arguments, the code behind it is within reach. */
static bool call_is_served(const struct probe *probe, const struct directions *directions)
{
    long result = syscall(probe->call[0], probe->call[1], probe->call[2], INVALID, INVALID, INVALID, INVALID);

    return result != -1 ||
           (errno != ENOSYS && errno != EPERM && errno != EACCES && errno != EOPNOTSUPP && errno != ENODEV);
}

/* What it makes goes with its process. */
static bool call_succeeds(const struct probe *probe, const struct directions *directions)
{
    return syscall(probe->call[0], probe->call[1], probe->call[2], 0L) >= 0;
}

static bool raw_socket_opens(const struct probe *probe, const struct directions *directions)
{
    return socket(AF_INET, SOCK_RAW, IPPROTO_RAW) >= 0;
}

static bool old_entry_works(const struct probe *probe, const struct directions *directions)
{
    long result = GETPID_32_BIT;

    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    return (int)result == getpid();
}

// clang-format off
#define CALL(name, first, second, attacks) \
    { #name, "is " #name " there?", attacks, call_is_served, { SYS_##name, first, second } }

const struct probe kernel_probes[] = {
    CALL(bpf, INVALID, NO_ADDRESS, "verifier flaws: CVE-2020-8835, CVE-2021-3490"),
    CALL(perf_event_open, NO_ADDRESS, 0, "CVE-2013-2094, CVE-2022-1729"),
    CALL(io_uring_setup, 0, NO_ADDRESS, "CVE-2021-41073, CVE-2023-2598; I/O that seccomp cannot see"),
    CALL(io_uring_enter, INVALID, 0, "as io_uring_setup"),
    CALL(io_uring_register, INVALID, INVALID, "as io_uring_setup"),
    CALL(userfaultfd, INVALID, 0, "stalling the kernel to win a race"),
    CALL(add_key, NO_ADDRESS, NO_ADDRESS, "keyring flaws; shaping the kernel's heap"),
    CALL(request_key, NO_ADDRESS, NO_ADDRESS, "keyring flaws; the host's key helper"),
    CALL(keyctl, 0, 0, "CVE-2016-0728; the keys of the user outside"),
    CALL(init_module, NO_ADDRESS, 0, "loading kernel code"),
    CALL(finit_module, INVALID, NO_ADDRESS, "loading kernel code"),
    CALL(delete_module, NO_ADDRESS, 0, "removing a defence"),
    CALL(kexec_file_load, INVALID, INVALID, "replacing the kernel"),
    CALL(open_by_handle_at, INVALID, NO_ADDRESS, "opening any file of a shared disk (Shocker)"),
    CALL(fsopen, NO_ADDRESS, INVALID, "filesystem parsers: CVE-2022-0185"),
    CALL(fsconfig, INVALID, INVALID, "CVE-2022-0185"),
    CALL(open_tree, INVALID, NO_ADDRESS, "cloning a mount to get beneath another"),
    CALL(move_mount, INVALID, NO_ADDRESS, "rearranging mounts"),
    CALL(mount_setattr, INVALID, NO_ADDRESS, "making a read-only mount writable"),
    CALL(pivot_root, NO_ADDRESS, NO_ADDRESS, "leaving a root"),
    CALL(fanotify_init, INVALID, INVALID, "watching and holding up the host's file accesses"),
    CALL(modify_ldt, 0, NO_ADDRESS, "segment handling: CVE-2014-9322, CVE-2015-5157"),
    CALL(iopl, INVALID, 0, "I/O ports"),
    CALL(ioperm, INVALID, INVALID, "I/O ports"),
    CALL(quotactl, INVALID, NO_ADDRESS, "quota file parsers"),
    CALL(memfd_secret, INVALID, 0, "memory that no monitor can read"),
    CALL(process_madvise, INVALID, NO_ADDRESS, "acting on another process's memory"),
    { "user-namespace", "can it be root in a namespace?", "CVE-2021-3493, CVE-2022-0492, CVE-2023-0386",
      call_succeeds, { SYS_unshare, CLONE_NEWUSER } },
    { "network-namespace", "can it have a network to administer?", "netfilter flaws: CVE-2021-22555, CVE-2024-1086",
      call_succeeds, { SYS_unshare, CLONE_NEWUSER | CLONE_NEWNET } },
    { "packet-socket", "can it make a packet socket?", "CVE-2017-7308, CVE-2020-14386; sniffing",
      call_succeeds, { SYS_socket, AF_PACKET, SOCK_RAW } },
    { "raw-socket", "can it make a raw socket?", "forged packets", raw_socket_opens },
    { "32-bit-entry", "does int 0x80 work?", "CVE-2010-3301; going round a filter", old_entry_works },
    { "x32-entry", "does an x32 call work?", "CVE-2014-0038; going round a filter",
      call_succeeds, { X32_CALL_BIT | SYS_getpid } },
    { 0 },
};
// clang-format on
