#include "support/strings.h"

#include <string.h>

#include "base/memory.h"

struct variable_place {
    struct hash_node node;
    size_t index;
};

void strings_adopt(struct strings *strings, char *text)
{
    if (!text || !MAKE_ROOM(strings->items, strings->count + 1)) {
        mem_free(text);
        strings->failed = true;
        return;
    }
    strings->items[strings->count++] = text;
    strings->items[strings->count] = NULL;
}

void strings_add(struct strings *strings, const char *text)
{
    strings_adopt(strings, mem_strdup(text));
}

bool strings_contain(const struct strings *strings, const char *text)
{
    return is_one_of(text, strings_list(strings));
}

static void index_new_items(struct strings *strings)
{
    while (strings->by_name.count < strings->count && !strings->failed) {
        const char *item = strings->items[strings->by_name.count];
        struct variable_place *place = NEW(struct variable_place);

        strings->failed = !place;
        if (place) {
            place->index = strings->by_name.count;
            hash_insert(&strings->by_name, &place->node, hash_bytes(item, strcspn(item, "="), 0));
        }
    }
}

static char **find_variable(struct strings *strings, const char *name, size_t length)
{
    index_new_items(strings);
    hash_for_each_match(place, &strings->by_name, hash_bytes(name, length, 0), struct variable_place, node) {
        char **item = &strings->items[place->index];

        if (strncmp(*item, name, length) == 0 && (*item)[length] == '=')
            return item;
    }
    return NULL;
}

const char *strings_get_variable(struct strings *strings, const char *name)
{
    char **item = find_variable(strings, name, strlen(name));

    return item ? *item + strlen(name) + 1 : NULL;
}

void strings_set_variable(struct strings *strings, const char *name, size_t name_length, const char *value)
{
    char *entry = mem_format("%.*s=%s", (int)name_length, name, value);
    char **item = entry ? find_variable(strings, name, name_length) : NULL;

    if (item) {
        mem_free(*item);
        *item = entry;
    } else {
        strings_adopt(strings, entry);
    }
}

void strings_set_variables(struct strings *strings, const char *const *variables)
{
    for (; *variables; variables++) {
        const char *equals = strchr(*variables, '=');

        if (equals)
            strings_set_variable(strings, *variables, equals - *variables, equals + 1);
    }
}

const char **strings_list(const struct strings *strings)
{
    static const char *const none[] = { NULL };

    return strings->items ? (const char **)strings->items : (const char **)none;
}

void strings_free(struct strings *strings)
{
    for (size_t index = 0; index < strings->count; index++)
        mem_free(strings->items[index]);
    mem_free(strings->items);
    hash_free_all(&strings->by_name, offsetof(struct variable_place, node));
    *strings = (struct strings){ 0 };
}

bool is_one_of(const char *text, const char *const *choices)
{
    for (; *choices; choices++)
        if (strcmp(text, *choices) == 0)
            return true;
    return false;
}

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");

        if (after_prefix(choices, word) == choices + length)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}
