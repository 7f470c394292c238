#include "review/ignore_rules.h"

#include "base/memory.h"
#include "policy/path_text.h"

#define WILDCARDS "*?[\\"

struct ignore_rule {
    char *glob;
    size_t size, base;
    size_t plain_end; /* how many of its last bytes a path must end with */
    bool is_negated, is_for_folders, is_anchored;
};

static struct slice without_trailing_spaces(struct slice line)
{
    const char *end = line.start;

    for (const char *at = line.start; at < line.end; at++) {
        bool is_quoted = *at == '\\' && at + 1 < line.end;
        at += is_quoted;
        if (is_quoted || *at != ' ')
            end = at + 1;
    }
    return (struct slice){ line.start, end };
}

static int add_rule(struct ignore_rules *rules, struct slice line, size_t base)
{
    struct ignore_rule rule = { .base = base };

    line.end -= slice_ends_with(line, "\r");
    line = without_trailing_spaces(slice_of(line.start, strnlen(line.start, slice_size(line))));
    if (slice_starts_with(line, "#"))
        return 0;
    rule.is_negated = slice_starts_with(line, "!");
    line.start += rule.is_negated;
    rule.is_for_folders = slice_ends_with(line, "/");
    line.end -= rule.is_for_folders;
    rule.is_anchored = slice_find(line, "/");
    if (slice_find(line, "//") || slice_ends_with(line, "/") || slice_size(line) == 0)
        return 0;
    line.start += slice_starts_with(line, "/");
    rule.size = slice_size(line);
    while (rule.plain_end < rule.size && !is_among(*(line.end - rule.plain_end - 1), WILDCARDS "]/"))
        rule.plain_end++;
    if (!MAKE_ROOM(rules->items, rules->count) || !(rule.glob = mem_strndup(line.start, rule.size)))
        return -ENOMEM;
    rules->items[rules->count++] = rule;
    rules->bytes += rule.size;
    return 0;
}

int ignore_rules_add(struct ignore_rules *rules, struct slice text, size_t base)
{
    rules->work += (int64_t)slice_size(text);
    for (text = slice_after_mark(text); text.start < text.end;) {
        const char *end = memchr(text.start, '\n', slice_size(text)) ?: text.end;
        if (add_rule(rules, (struct slice){ text.start, end }, base) < 0)
            return -ENOMEM;
        text.start = end + (end < text.end);
    }
    return 0;
}

void ignore_rules_cut(struct ignore_rules *rules, size_t count)
{
    while (rules->count > count) {
        rules->bytes -= rules->items[--rules->count].size;
        mem_free(rules->items[rules->count].glob);
    }
}

void ignore_rules_free(struct ignore_rules *rules)
{
    ignore_rules_cut(rules, 0);
    mem_free(rules->items);
    *rules = (struct ignore_rules){ 0 };
}

bool ignore_rules_match(struct ignore_rules *rules, size_t first, const char *path, bool is_folder)
{
    const char *name = path_text_last_name(path), *end = name + strlen(name);

    for (size_t index = rules->count; index-- > first;) {
        const struct ignore_rule *rule = &rules->items[index];
        rules->work += 16;
        if ((rule->is_for_folders && !is_folder) || rule->plain_end > (size_t)(end - name) ||
            memcmp(end - rule->plain_end, rule->glob + rule->size - rule->plain_end, rule->plain_end) != 0)
            continue;
        const char *subject = rule->is_anchored ? path + rule->base : name;
        rules->work += (int64_t)rule->size * (end - subject);
        if (path_text_matches(rule->glob, subject))
            return !rule->is_negated;
    }
    return false;
}
