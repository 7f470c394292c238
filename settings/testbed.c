/* Setters for --trace, --trace-file and --inject, which take strace's syntax. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "settings/setters.h"
#include "support/units.h"

#define LAST_ERRNO 133
#define LAST_SIGNAL 64

int add_trace(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    struct testbed_policy *policy = &settings->policy.testbed;

    if (policy->traces_by_default)
        policy->traced = (struct syscall_set){ 0 };
    policy->traces = true;
    policy->traces_by_default = false;
    return call_set_parse(&policy->traced, value, error);
}

int set_trace_file(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    if (!settings->policy.testbed.traces) {
        if (add_trace(settings, flag, (char[]){ "all" }, error) < 0)
            return -1;
        settings->policy.testbed.traces_by_default = true;
    }
    return set_host_path(settings, flag, value, error);
}

/* A name that `name_of` gives, or a number up to `last`. Returns 0 if it is neither. */
static int named_number(const char *text, const char *(*name_of)(int), int last)
{
    struct error ignored;
    uint64_t number;

    for (int candidate = 1; candidate <= last; candidate++) {
        if (name_of(candidate) && strcasecmp(name_of(candidate), text) == 0)
            return candidate;
    }
    return parse_count(text, last, &number, &ignored) == 0 ? (int)number : 0;
}

/* As in strace, a bare number is microseconds. */
static int parse_delay(const char *text, int64_t *delay, struct error *error)
{
    char *unit;
    double number = strtod(text, &unit);
    uint64_t nanoseconds = 0;

    if (unit > text && number >= 0 && number < 1e12 && (!*unit || strcmp(unit, "us") == 0))
        nanoseconds = (uint64_t)(number * NS_PER_US);
    else if (parse_duration(text, &nanoseconds, error) < 0)
        return -1;
    *delay = (int64_t)MIN(nanoseconds, INT64_MAX);
    return 0;
}

/* FIRST[..LAST][+[STEP]] */
static int parse_when(char *text, struct injection *injection, struct error *error)
{
    char *step = strchr(text, '+'), *last = strstr(text, "..");

    if (step)
        *step++ = '\0';
    if (last)
        *last = '\0';
    bool is_valid = parse_count(text, UINT32_MAX, &injection->first, error) == 0;
    injection->last = step ? UINT64_MAX : injection->first;
    is_valid &= !last || parse_count(last + strlen(".."), UINT32_MAX, &injection->last, error) == 0;
    is_valid &= !step || !*step || parse_count(step, UINT32_MAX, &injection->step, error) == 0;
    if (!is_valid || !injection->first || !injection->step || injection->last < injection->first)
        return error_set(error, "write when=FIRST[..LAST][+[STEP]], counting from 1, as in when=3 or when=2+5");
    return 0;
}

static int parse_result(const char *key, const char *value, struct injection *injection, struct error *error)
{
    uint64_t result;

    if (injection->replaces_result)
        return error_set(error, "give only one of error= and retval=");
    injection->replaces_result = true;
    if (strcmp(key, "error") == 0) {
        injection->result = -named_number(value, strerrorname_np, LAST_ERRNO);
        return injection->result ? 0 : error_set(error, "%.64s is no errno; write one such as ENOSPC", value);
    }
    if (parse_count(value, INT64_MAX, &result, error) < 0)
        return -1;
    injection->result = (long)result;
    return 0;
}

static int parse_effect(char *text, struct injection *injection, struct error *error)
{
    const char *key = strsep(&text, "=");

    if (text && (strcmp(key, "error") == 0 || strcmp(key, "retval") == 0))
        return parse_result(key, text, injection, error);
    if (text && strcmp(key, "when") == 0)
        return parse_when(text, injection, error);
    if (text && strcmp(key, "delay_enter") == 0)
        return parse_delay(text, &injection->delay_before, error);
    if (text && strcmp(key, "delay_exit") == 0)
        return parse_delay(text, &injection->delay_after, error);
    if (!text || strcmp(key, "signal") != 0)
        return error_set(error, "'%.64s' is not error=, retval=, signal=, delay_enter=, delay_exit= or when=", key);
    injection->signal = named_number(strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text, sigabbrev_np, LAST_SIGNAL);
    return injection->signal ? 0 : error_set(error, "%.64s is no signal; write one such as SIGTERM", text);
}

int add_injection(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    struct testbed_policy *policy = &settings->policy.testbed;
    struct injection injection = { .first = 1, .last = UINT64_MAX, .step = 1 };

    if (policy->injection_count == TESTBED_MOST_INJECTIONS)
        return error_set(error, "at most %d can be given; one can name several calls", TESTBED_MOST_INJECTIONS);
    if (call_set_parse(&injection.calls, strsep(&value, ":"), error) < 0)
        return -1;
    while (value) {
        if (parse_effect(strsep(&value, ":"), &injection, error) < 0)
            return -1;
    }
    if (!injection.replaces_result && !injection.signal && !injection.delay_before && !injection.delay_after)
        return error_set(error, "say what is to happen, as in mkdir:error=ENOSPC or read:delay_enter=10ms");
    policy->injections[policy->injection_count++] = injection;
    return 0;
}
