/* libseccomp, for the filters that are not compiled into the program. Few runs need one: see support/library.h. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>

#define LIBSECCOMP_FILE "libseccomp.so.2"

struct libseccomp {
    __typeof__(seccomp_init) *init;
    __typeof__(seccomp_attr_set) *attr_set;
    __typeof__(seccomp_syscall_resolve_name) *syscall_resolve_name;
    __typeof__(seccomp_rule_add) *rule_add;
    __typeof__(seccomp_rule_add_array) *rule_add_array;
    __typeof__(seccomp_export_bpf) *export_bpf;
    __typeof__(seccomp_load) *load;
    __typeof__(seccomp_release) *release;
};

/* Returns false if the host lacks it. */
bool libseccomp_open(struct libseccomp *functions);
