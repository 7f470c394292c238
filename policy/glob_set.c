/*
 * A rule is filed under some text that every path which it matches must have: the literal end of the pattern from a
 * slash or a dot onwards, or else its literal folders. A look-up tries each such end and each folder of the path.
 */
#include "policy/glob_set.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"

#define WILDCARDS "*?[]\\"
#define END_STARTS "/."

enum anchor {
    ANCHOR_END,
    ANCHOR_FOLDERS,
};

struct rule {
    struct hash_node in_set;
    const char *pattern;
    bool is_glob;
    size_t number;
};

static uint64_t key_of(const char *pattern, bool is_glob)
{
    const char *end = pattern;

    for (const char *wildcard; is_glob && (wildcard = strpbrk(end, WILDCARDS));)
        end = wildcard + 1;
    if ((end = strpbrk(end, END_STARTS)))
        return hash_bytes(end, strlen(end), ANCHOR_END);

    const char *slash = memrchr(pattern, '/', strcspn(pattern, WILDCARDS));
    return hash_bytes(pattern, slash ? (size_t)(slash - pattern) : 0, ANCHOR_FOLDERS);
}

int glob_set_add(struct glob_set *set, const char *pattern, bool is_glob, size_t number)
{
    struct rule *rule = NEW(struct rule);

    if (!rule)
        return -ENOMEM;
    *rule = (struct rule){ .pattern = pattern, .is_glob = is_glob, .number = number };
    hash_insert(&set->rules, &rule->in_set, key_of(pattern, is_glob));
    return 0;
}

static void try_rules(const struct glob_set *set, uint64_t key, const char *path, size_t *least)
{
    hash_for_each_match(rule, &set->rules, key, struct rule, in_set) {
        if (rule->number < *least &&
            (rule->is_glob ? path_text_matches(rule->pattern, path) : strcmp(rule->pattern, path) == 0))
            *least = rule->number;
    }
}

long glob_set_find(const struct glob_set *set, const char *path)
{
    size_t length = strlen(path), least = SIZE_MAX;

    for (const char *end = path; set->rules.count && (end = strpbrk(end, END_STARTS)); end++) {
        size_t before = (size_t)(end - path);

        try_rules(set, hash_bytes(end, length - before, ANCHOR_END), path, &least);
        if (*end == '/')
            try_rules(set, hash_bytes(path, before, ANCHOR_FOLDERS), path, &least);
    }
    return least == SIZE_MAX ? -1 : (long)least;
}

void glob_set_destroy(struct glob_set *set)
{
    hash_free_all(&set->rules, offsetof(struct rule, in_set));
}
