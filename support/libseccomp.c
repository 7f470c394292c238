#include "support/libseccomp.h"

#include "support/library.h"

bool libseccomp_open(struct libseccomp *functions)
{
    void *library = dlopen(LIBSECCOMP_FILE, RTLD_NOW);

    if (!library)
        return false;
    *functions = (struct libseccomp){
        .init = FROM_LIBRARY(library, seccomp_init),
        .attr_set = FROM_LIBRARY(library, seccomp_attr_set),
        .syscall_resolve_name = FROM_LIBRARY(library, seccomp_syscall_resolve_name),
        .rule_add = FROM_LIBRARY(library, seccomp_rule_add),
        .rule_add_array = FROM_LIBRARY(library, seccomp_rule_add_array),
        .export_bpf = FROM_LIBRARY(library, seccomp_export_bpf),
        .load = FROM_LIBRARY(library, seccomp_load),
        .release = FROM_LIBRARY(library, seccomp_release),
    };
    return true;
}
