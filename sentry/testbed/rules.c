#include "sentry/testbed/rules.h"

#include <ctype.h>
#include <string.h>

bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (const char *found = length && list ? strstr(list, name) : NULL; found; found = strstr(found + 1, name)) {
        if (found > list && found[-1] == ' ' && found[length] == ' ')
            return true;
    }
    return false;
}

bool runs_one_of(const struct task *task, const char *list)
{
    const char *comm = task->process->leader->comm;
    char name[TASK_COMM_SIZE] = { 0 };

    for (size_t i = 0; comm[i] && comm[i] != ' ' && !(comm[i] == '.' && isdigit((unsigned char)comm[i + 1])); i++)
        name[i] = comm[i];
    return is_listed(list, name);
}

bool leads_through(const char *path, const char *names)
{
    size_t length = strlen(names);

    for (const char *found = strstr(path, names); found; found = strstr(found + 1, names)) {
        if ((found == path || found[-1] == '/') && (found[length] == '/' || found[length] == '\0'))
            return true;
    }
    return false;
}
