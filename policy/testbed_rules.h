/* The rules that turn what a guest tries into findings. The sentry applies them, and the launcher words them. */
#pragma once

enum finding_rule {
    FINDING_BPF,
    FINDING_IO_URING,
    FINDING_USERFAULTFD,
    FINDING_KEYRING,
    FINDING_KERNEL_CODE,
    FINDING_HARDWARE_ACCESS,
    FINDING_NAMESPACES,
    FINDING_RAW_SOCKET,
    FINDING_FOREIGN_ENTRY,
    FINDING_FILE_HANDLE,
    FINDING_KERNEL_HELPER,
    FINDING_ENGINE_SOCKET,
    FINDING_PROGRAM_OVERWRITE,
    FINDING_TERMINAL_INJECTION,
    FINDING_CREDENTIALS,
    FINDING_DECOY,
    FINDING_DROPPED_PROGRAM,
    FINDING_MEMORY_PROGRAM,
    FINDING_SOCKET_SHELL,
    FINDING_SCAN,
    FINDING_RULE_COUNT,
};

struct finding_rule_text {
    const char *name;
    const char *severity; /* low, medium, high or critical */
    const char *attack;   /* a MITRE ATT&CK technique */
    const char *summary;  /* follows the name of a process */
    const char *layer;    /* what stands in its way */
};

extern const struct finding_rule_text finding_rules[FINDING_RULE_COUNT];
