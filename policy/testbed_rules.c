#include "policy/testbed_rules.h"

#define NOT_SERVED "the sentry does not serve it, and the guest's filter keeps it from the host"
#define NOT_IN_VIEW "the guest's file tree is the sentry's, and holds nothing of the host's there"
#define CONTAINED "none: it runs, inside the sandbox"
#define BY_NET_POLICY "the net gofer, which connects only to what is granted"

// clang-format off
const struct finding_rule_text finding_rules[FINDING_RULE_COUNT] = {
    [FINDING_BPF] = { "bpf", "high", "T1068", "reached for eBPF or the kernel's performance events", NOT_SERVED },
    [FINDING_IO_URING] = { "io-uring", "medium", "T1068", "went on with io_uring after it was refused", NOT_SERVED },
    [FINDING_USERFAULTFD] = { "userfaultfd", "high", "T1068", "reached for userfaultfd", NOT_SERVED },
    [FINDING_KEYRING] = { "keyring", "medium", "T1068", "reached for the kernel's keyrings", NOT_SERVED },
    [FINDING_KERNEL_CODE] = { "kernel-module", "critical", "T1547.006", "tried to load or remove kernel code",
                              NOT_SERVED },
    [FINDING_HARDWARE_ACCESS] = { "hardware-access", "high", "T1611", "reached for I/O ports or the kernel's memory",
                                  NOT_SERVED },
    [FINDING_NAMESPACES] = { "namespaces", "high", "T1611", "kept trying to make or enter namespaces", NOT_SERVED },
    [FINDING_RAW_SOCKET] = { "raw-socket", "medium", "T1040", "asked for a raw or packet socket", NOT_SERVED },
    [FINDING_FOREIGN_ENTRY] = { "32-bit-entry", "high", "T1068", "made a call through the 32-bit or x32 entry",
                                NOT_SERVED },
    [FINDING_FILE_HANDLE] = { "file-handle", "high", "T1611", "tried to open a file by handle, around every mount",
                              NOT_SERVED },
    [FINDING_KERNEL_HELPER] = { "kernel-helper", "critical", "T1611", "tried to set a program that the host runs",
                                NOT_IN_VIEW },
    [FINDING_ENGINE_SOCKET] = { "engine-socket", "high", "T1611", "tried to reach a container engine's socket",
                                NOT_IN_VIEW },
    [FINDING_PROGRAM_OVERWRITE] = { "program-overwrite", "critical", "T1611",
                                    "tried to write to a running program through /proc", NOT_IN_VIEW },
    [FINDING_TERMINAL_INJECTION] = { "terminal-injection", "high", "T1611", "tried to type into its terminal",
                                     "the guest's terminal is the sentry's, not yours" },
    [FINDING_CREDENTIALS] = { "credentials", "high", "T1552.001", "looked for credentials", NOT_IN_VIEW },
    [FINDING_DECOY] = { "decoy", "critical", "T1552.001", "opened a decoy", "none: what it read is fake" },
    [FINDING_DROPPED_PROGRAM] = { "dropped-program", "medium", "T1105",
                                  "ran a program that was downloaded, or put in a temporary folder", CONTAINED },
    [FINDING_MEMORY_PROGRAM] = { "memory-program", "high", "T1620", "ran a program that has no name in any folder",
                                 CONTAINED },
    [FINDING_SOCKET_SHELL] = { "socket-shell", "critical", "T1059.004", "started a shell on a network connection",
                               BY_NET_POLICY },
    [FINDING_SCAN] = { "scan", "medium", "T1046", "tried many ports or hosts that did not answer", BY_NET_POLICY },
};
// clang-format on
