/* Follows Docker and runc: unknown syscall names are skipped, and calls newer than the profile give ENOSYS. */
#include "settings/seccomp_profile.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bpf.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/capability.h"
#include "sentry/task/table.h"
#include "support/files.h"
#include "support/json.h"
#include "support/libseccomp.h"
#include "support/wide_json.h"

#define PROFILE_MAX_BYTES (4 * MIB)
#define ARGUMENT_COUNT 6
#define MAX_ERRNO 4095
/* Numbers from here on belong to the x32 entry. */
#define SYSCALL_NUMBER_LIMIT 512

struct compiler {
    const struct policy *policy;
    struct libseccomp seccomp;
    scmp_filter_ctx filter;
    uint32_t default_action;
    int newest_call;
    struct error *error;
};

struct rule {
    uint32_t action;
    struct scmp_arg_cmp conditions[ARGUMENT_COUNT];
    unsigned condition_count;
    bool any_condition_suffices; /* as in runc, when two are about the same argument */
};

struct named_value {
    const char *name;
    uint32_t value;
};

static const struct named_value actions[] = {
    { "SCMP_ACT_ALLOW", SCMP_ACT_ALLOW },
    { "SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0) },
    { "SCMP_ACT_KILL", SCMP_ACT_KILL },
    { "SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD },
    { "SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS },
    { "SCMP_ACT_LOG", SCMP_ACT_LOG },
    { "SCMP_ACT_TRACE", SCMP_ACT_TRACE(0) },
    { "SCMP_ACT_TRAP", SCMP_ACT_TRAP },
    { NULL, 0 },
};

static const struct named_value comparisons[] = {
    { "SCMP_CMP_EQ", SCMP_CMP_EQ },
    { "SCMP_CMP_NE", SCMP_CMP_NE },
    { "SCMP_CMP_LT", SCMP_CMP_LT },
    { "SCMP_CMP_LE", SCMP_CMP_LE },
    { "SCMP_CMP_GT", SCMP_CMP_GT },
    { "SCMP_CMP_GE", SCMP_CMP_GE },
    { "SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ },
    { NULL, 0 },
};

static int read_choice(const json_t *object, const char *key, const struct named_value *choices, uint32_t *value,
                       struct error *error)
{
    const char *name = json_text_at(object, key, NULL);

    for (const struct named_value *choice = choices; name && choice->name; choice++) {
        if (strcmp(name, choice->name) == 0) {
            *value = choice->value;
            return 0;
        }
    }
    if (!name)
        return error_set(error, "\"%s\" must be a string such as \"%s\"", key, choices->name);
    return error_set(error, "\"%s\" cannot be \"%s\"; use one such as \"%s\"", key, name, choices->name);
}

static int read_action(const json_t *object, const char *key, const char *errno_key, uint32_t *action,
                       struct error *error)
{
    uint64_t code = EPERM;

    if (read_choice(object, key, actions, action, error) < 0 ||
        json_read_wide_number(object, errno_key, MAX_ERRNO - 1, &code, error) < 0)
        return -1;
    if (*action == SCMP_ACT_ERRNO(0) || *action == SCMP_ACT_TRACE(0))
        *action |= (uint32_t)code;
    return 0;
}

static int read_conditions(const json_t *entry, struct rule *rule, struct error *error)
{
    const json_t *list;
    unsigned seen = 0;

    if (json_read_list(entry, "args", &list, error) < 0)
        return -1;
    if (json_array_size(list) > ARGUMENT_COUNT)
        return error_set(error, "\"args\" has more than %d conditions; split the rule", ARGUMENT_COUNT);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *given = json_array_get(list, i);
        struct scmp_arg_cmp *condition = &rule->conditions[rule->condition_count++];
        uint64_t index = 0;
        uint32_t comparison = 0;
        if (read_choice(given, "op", comparisons, &comparison, error) < 0 ||
            json_read_wide_number(given, "index", ARGUMENT_COUNT - 1, &index, error) < 0 ||
            json_read_wide_number(given, "value", UINT64_MAX, &condition->datum_a, error) < 0 ||
            json_read_wide_number(given, "valueTwo", UINT64_MAX, &condition->datum_b, error) < 0)
            return -1;
        condition->arg = (unsigned)index;
        condition->op = comparison;
        rule->any_condition_suffices |= seen >> index & 1;
        seen |= 1U << index;
    }
    return 0;
}

static bool holds_capability(const struct policy *policy, const char *name)
{
    for (int capability = 0; capability < CAPABILITY_COUNT; capability++) {
        if (strcmp(name, capability_name(capability)) == 0)
            return policy->identity.capabilities >> capability & 1;
    }
    return false;
}

static bool is_our_architecture(const struct policy *policy, const char *name)
{
    return strcmp(name, "amd64") == 0;
}

static size_t count_matches(const struct policy *policy, const json_t *names,
                            bool (*matches)(const struct policy *policy, const char *name))
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        count += name && matches(policy, name);
    }
    return count;
}

static bool rule_applies(const struct policy *policy, const json_t *entry)
{
    const json_t *includes = json_object_get(entry, "includes");
    const json_t *excludes = json_object_get(entry, "excludes");
    const json_t *needed_capabilities = json_object_get(includes, "caps");
    const json_t *architectures = json_object_get(includes, "arches");
    const char *excluded_from = json_text_at(excludes, "minKernel", NULL);

    if (count_matches(policy, json_object_get(excludes, "caps"), holds_capability) > 0 ||
        count_matches(policy, json_object_get(excludes, "arches"), is_our_architecture) > 0 ||
        (excluded_from && strverscmp(KERNEL_RELEASE, excluded_from) >= 0))
        return false;
    return count_matches(policy, needed_capabilities, holds_capability) == json_array_size(needed_capabilities) &&
           (json_array_size(architectures) == 0 || count_matches(policy, architectures, is_our_architecture) > 0) &&
           strverscmp(KERNEL_RELEASE, json_text_at(includes, "minKernel", "")) >= 0;
}

static int add_call(struct compiler *compiler, const struct rule *rule, const json_t *name)
{
    if (!json_is_string(name))
        return error_set(compiler->error, "a syscall's name must be a string");
    int number = compiler->seccomp.syscall_resolve_name(json_string_value(name));
    compiler->newest_call = MAX(compiler->newest_call, number);
    if (number < 0 || rule->action == compiler->default_action)
        return 0;

    int result = 0;
    if (!rule->any_condition_suffices)
        result = compiler->seccomp.rule_add_array(compiler->filter, rule->action, number, rule->condition_count,
                                                  rule->conditions);
    for (unsigned i = 0; rule->any_condition_suffices && i < rule->condition_count && result == 0; i++)
        result = compiler->seccomp.rule_add_array(compiler->filter, rule->action, number, 1, &rule->conditions[i]);
    if (result == -EEXIST)
        return error_set(compiler->error, "it contradicts an earlier rule for %s; remove one", json_string_value(name));
    return result < 0 ? error_set_errno(compiler->error, result, "cannot add %s", json_string_value(name)) : 0;
}

static int add_entry(struct compiler *compiler, const json_t *entry)
{
    const json_t *name = json_object_get(entry, "name");
    const json_t *names;
    struct rule rule = { 0 };

    if (read_action(entry, "action", "errnoRet", &rule.action, compiler->error) < 0 ||
        read_conditions(entry, &rule, compiler->error) < 0 ||
        json_read_list(entry, "names", &names, compiler->error) < 0)
        return -1;
    if (!name && !names)
        return error_set(compiler->error, "it needs \"names\", a list of syscalls");
    if (!rule_applies(compiler->policy, entry))
        return 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (add_call(compiler, &rule, json_array_get(names, i)) < 0)
            return -1;
    }
    return name ? add_call(compiler, &rule, name) : 0;
}

/* A C library falls back from a new call on ENOSYS, but not on the EPERM of a list that was written before it. */
static int hide_newer_calls(struct compiler *compiler)
{
    uint32_t absent = SCMP_ACT_ERRNO(ENOSYS);
    uint32_t fallback = compiler->default_action;

    if (fallback == SCMP_ACT_ALLOW || fallback == SCMP_ACT_LOG || fallback == absent || compiler->newest_call < 0)
        return 0;
    for (int number = compiler->newest_call + 1; number < SYSCALL_NUMBER_LIMIT; number++) {
        int result = compiler->seccomp.rule_add(compiler->filter, absent, number, 0);
        if (result < 0)
            return error_set_errno(compiler->error, result, "cannot add syscall %d", number);
    }
    return 0;
}

static int export_program(const struct compiler *compiler, struct policy *policy, struct error *error)
{
    AUTO_CLOSE int fd = (int)host_result(memfd_create("profile", MFD_CLOEXEC));
    int result = fd < 0 ? fd : compiler->seccomp.export_bpf(compiler->filter, fd);
    if (result < 0)
        return error_set_errno(error, result, "cannot compile it");

    off_t size = lseek(fd, 0, SEEK_END);
    AUTO_FREE struct sock_filter *program = size > 0 ? mem_alloc((size_t)size) : NULL;
    if (!program || pread(fd, program, (size_t)size, 0) != size)
        return error_set_errno(error, ENOMEM, "cannot compile it");
    if (!bpf_is_valid(program, (size_t)size / sizeof *program))
        return error_set(error, "it compiles to more than Linux's %d instructions; use fewer rules", BPF_MAXINSNS);
    mem_free(policy->seccomp_program);
    policy->seccomp_program = TAKE(program);
    policy->seccomp_program_size = (size_t)size;
    return 0;
}

static int add_entries(struct compiler *compiler, const json_t *entries)
{
    /* The sentry serves no 32-bit call whatever the profile says. */
    int result = compiler->seccomp.attr_set(compiler->filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    if (result < 0)
        return error_set_errno(compiler->error, result, "cannot compile it");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (add_entry(compiler, json_array_get(entries, i)) < 0)
            return error_prefix(compiler->error, "rule %zu of \"syscalls\"", i + 1);
    }
    return hide_newer_calls(compiler);
}

int seccomp_profile_compile_json(struct policy *policy, const json_t *profile, struct error *error)
{
    struct compiler compiler = { .policy = policy, .newest_call = -1, .error = error };
    const json_t *entries;

    if (read_action(profile, "defaultAction", "defaultErrnoRet", &compiler.default_action, error) < 0 ||
        json_read_list(profile, "syscalls", &entries, error) < 0)
        return -1;
    if (!libseccomp_open(&compiler.seccomp))
        return error_set(error, "it needs " LIBSECCOMP_FILE "; install the package libseccomp2");
    compiler.filter = compiler.seccomp.init(compiler.default_action);
    if (!compiler.filter)
        return error_set(error, "libseccomp does not take this \"defaultAction\" here; use SCMP_ACT_ERRNO");
    int result = add_entries(&compiler, entries) < 0 ? -1 : export_program(&compiler, policy, error);
    compiler.seccomp.release(compiler.filter);
    return result;
}

int seccomp_profile_compile(struct policy *policy, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_error_t mistake;

    int result = read_text_file(path, PROFILE_MAX_BYTES, &text);
    if (result < 0)
        return error_set_errno(error, result, "cannot read the seccomp profile %s", path);
    AUTO_JSON json_t *profile = json_load_with_wide_numbers(buffer_text(&text), &mistake);
    if (!profile)
        return error_set(error, "seccomp profile %s, line %d: %s", path, mistake.line, mistake.text);
    if (seccomp_profile_compile_json(policy, profile, error) < 0)
        return error_prefix(error, "seccomp profile %s", path);
    return 0;
}
