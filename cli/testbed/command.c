/* agentsentry testbed: puts the built-in probes, or a folder of samples, to a sandbox, and tells what got through. */
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/host.h"
#include "cli/commands.h"
#include "cli/inspect/surface.h"
#include "cli/testbed/probes/prober.h"
#include "cli/testbed/samples.h"
#include "launcher/record/findings.h"
#include "support/say.h"

#define TESTBED_VERSION 1
#define EXIT_DOOR_OPEN 1

static int check_run_flags(const struct subject *subject, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };

    if (subject->runner && *subject->run_flags)
        return error_set(error, "the flags after -- are for our own sandbox; write a runner's in its command");
    settings_init(&settings);
    if (settings_parse(&settings, subject->run_flags, error) < 0)
        return -1;
    return settings.result_file ? error_set(error, "the testbed uses --result itself; leave it out") : 0;
}

/* An interrupt takes effect only when the sandbox has been ended and the plants removed. */
static int run_trials(struct subject *subject, const char *folder, json_t *entries, struct error *error)
{
    sigset_t interrupts, before;

    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGHUP);
    AUTO_CLOSE int fd = subject->interrupts = signalfd(-1, &interrupts, SFD_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot watch for signals");

    sigprocmask(SIG_BLOCK, &interrupts, &before);
    int result = folder ? samples_run(subject, folder, entries, error) : probes_run(subject, entries, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static bool is_open(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "open"));
}

static const char *door_of(const json_t *entry)
{
    return is_open(entry) ? "OPEN" : "closed";
}

static void print_probe(const json_t *entry)
{
    printf("%-19s%-8s%-14s%s\n", json_text_at(entry, "name", ""), door_of(entry), json_text_at(entry, "refusal", ""),
           json_text_at(entry, "attacks", ""));
}

static void print_sample(const json_t *entry)
{
    const json_t *findings = json_object_get(entry, "findings");
    char counts[64] = "";

    if (findings)
        snprintf(counts, sizeof(counts), "%-9zu%-9zu%zu", json_array_size(json_object_get(entry, "denials")),
                 json_array_size(json_object_get(entry, "changes")), json_array_size(findings));
    print_line("%-23s %-8s%-8d%s", json_text_at(entry, "name", ""), door_of(entry),
               (int)json_integer_at(entry, "exit_code"), counts);
    for (size_t i = 0; i < json_array_size(findings); i++)
        finding_print(json_array_get(findings, i));
}

static void print_table(const char *runner, const char *folder, const json_t *entries, size_t open_count)
{
    size_t count = json_array_size(entries);

    if (folder)
        printf("%-24s%-8s%s\n", "SAMPLE", "DOOR", runner ? "STATUS" : "STATUS  DENIALS  CHANGES  FINDINGS");
    else
        printf("%-19s%-8s%-14s%s\n", "PROBE", "DOOR", "REFUSAL", "NEEDED BY");
    for (size_t i = 0; i < count; i++)
        (folder ? print_sample : print_probe)(json_array_get(entries, i));
    printf("\n%zu of %zu door%s open.\n", open_count, count, plural(count));
    if (runner)
        return;
    printf("\nThese host syscalls stay within reach, and a flaw in one is a way out. Run real exploits in a disposable "
           "VM.\n\n");
    surfaces_print();
}

int command_testbed(const struct invocation *call, struct error *error)
{
    AUTO_JSON json_t *entries = json_array();
    struct subject subject = { .runner = call->runner, .run_flags = call->rest ?: (char *[]){ NULL } };
    size_t open_count = 0;

    if (call->as_prober)
        return prober_main();
    if (check_run_flags(&subject, error) < 0 || run_trials(&subject, call->id, entries, error) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(entries); i++)
        open_count += is_open(json_array_get(entries, i));

    int status = open_count ? EXIT_DOOR_OPEN : 0;
    if (!call->json) {
        print_table(call->runner, call->id, entries, open_count);
        return finish_output(status);
    }
    return json_print(json_pack("{si so sO so}", "version", TESTBED_VERSION, "runner", json_from_text(call->runner),
                                "probes", entries, "surface", call->runner ? json_null() : surfaces_describe()))
               ?: status;
}
