/* Copies argv and envp. Strings mostly lie side by side, so guest memory is read a page at a time. */
#include "sentry/loader/arguments.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/task/task.h"

/* Linux's bounds: on one string, and on the total, which is otherwise a quarter of RLIMIT_STACK. */
#define MAX_STRING_BYTES (32 * PAGE_BYTES)
#define LEAST_LIMIT (32 * PAGE_BYTES)
#define GREATEST_LIMIT (6 * MIB)

/* The page of guest memory that was read last. */
struct window {
    struct task *task;
    uint64_t page;
    bool is_filled;
    char bytes[PAGE_BYTES];
};

/* The bytes from `address` to the end of its page, or NULL at a fault. */
static const char *window_view(struct window *window, guest_addr address, size_t *available)
{
    uint64_t page = ALIGN_DOWN(address.value, PAGE_BYTES);

    if (!window->is_filled || window->page != page) {
        window->page = page;
        window->is_filled = copy_from_guest(window->task, window->bytes, GUEST_ADDR(page), PAGE_BYTES) == 0;
    }
    *available = PAGE_BYTES - (address.value - page);
    return window->is_filled ? window->bytes + (address.value - page) : NULL;
}

static int read_pointer(struct window *window, guest_addr address, guest_addr *pointer)
{
    size_t available;
    const char *bytes = window_view(window, address, &available);

    if (!bytes || available < sizeof(*pointer))
        return copy_from_guest(window->task, pointer, address, sizeof(*pointer));
    memcpy(pointer, bytes, sizeof(*pointer));
    return 0;
}

void exec_arguments_init(struct exec_arguments *arguments, const struct task *task)
{
    uint64_t quarter = task_rlimit(task, RLIMIT_STACK) / 4;
    *arguments = (struct exec_arguments){ .limit = MAX(MIN(quarter, GREATEST_LIMIT), LEAST_LIMIT) };
}

void exec_arguments_free(struct exec_arguments *arguments)
{
    buffer_free(&arguments->argv.text);
    buffer_free(&arguments->envp.text);
}

static int check_size(const struct exec_arguments *arguments)
{
    size_t pointers = (arguments->argv.count + arguments->envp.count) * sizeof(guest_addr);

    if (arguments->argv.text.failed || arguments->envp.text.failed)
        return -ENOMEM;
    return arguments->argv.text.size + arguments->envp.text.size + pointers > arguments->limit ? -E2BIG : 0;
}

static void append_strings(struct string_list *list, const char *const *strings)
{
    for (; *strings; strings++, list->count++)
        buffer_append(&list->text, *strings, strlen(*strings) + 1);
}

static int finish(struct exec_arguments *arguments)
{
    if (arguments->argv.count == 0)
        append_strings(&arguments->argv, (const char *const[]){ "", NULL });
    return check_size(arguments);
}

static int append_guest_string(struct string_list *list, struct window *window, guest_addr string)
{
    for (size_t length = 0;;) {
        size_t available;
        const char *bytes = window_view(window, guest_add(string, length), &available);
        if (!bytes)
            return -EFAULT;
        const char *end = memchr(bytes, '\0', available);
        size_t size = end ? (size_t)(end - bytes) + 1 : available;
        length += size;
        if (length > MAX_STRING_BYTES)
            return -E2BIG;
        buffer_append(&list->text, bytes, size);
        if (end) {
            list->count++;
            return 0;
        }
    }
}

struct windows {
    struct window pointers, strings;
};

static int append_guest_vector(struct exec_arguments *arguments, struct string_list *list, struct windows *windows,
                               guest_addr vector)
{
    if (vector.value == 0)
        return 0;
    for (;; vector = guest_add(vector, sizeof(guest_addr))) {
        guest_addr string;
        int error = read_pointer(&windows->pointers, vector, &string);
        if (error || string.value == 0)
            return error;
        error = append_guest_string(list, &windows->strings, string);
        if (!error)
            error = check_size(arguments);
        if (error)
            return error;
    }
}

int exec_arguments_from_guest(struct exec_arguments *arguments, struct task *task, guest_addr argv, guest_addr envp)
{
    AUTO_FREE struct windows *windows = NEW(struct windows);
    if (!windows)
        return -ENOMEM;
    windows->pointers.task = windows->strings.task = task;

    int error = append_guest_vector(arguments, &arguments->argv, windows, argv);
    if (!error)
        error = append_guest_vector(arguments, &arguments->envp, windows, envp);
    return error ? error : finish(arguments);
}

int exec_arguments_from_vectors(struct exec_arguments *arguments, const char *const *argv, const char *const *envp)
{
    append_strings(&arguments->argv, argv);
    append_strings(&arguments->envp, envp);
    return finish(arguments);
}

int exec_arguments_replace_first(struct exec_arguments *arguments, const char *const *words)
{
    struct string_list old = arguments->argv;
    size_t first_size = strlen(old.text.data) + 1;

    arguments->argv = (struct string_list){ .count = old.count - 1 };
    append_strings(&arguments->argv, words);
    buffer_append(&arguments->argv.text, old.text.data + first_size, old.text.size - first_size);
    buffer_free(&old.text);
    return check_size(arguments);
}

const char **string_list_to_vector(const struct string_list *list)
{
    const char **vector = mem_alloc_array(list->count + 1, sizeof(*vector));
    const char *string = list->text.data;

    for (size_t i = 0; vector && i < list->count; i++, string += strlen(string) + 1)
        vector[i] = string;
    return vector;
}
