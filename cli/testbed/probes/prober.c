#include "cli/testbed/probes/prober.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/testbed/probes/probes.h"
#include "support/files.h"
#include "support/say.h"

#define PATIENCE_SECONDS 10
/* An answer is a line: this, and then ANSWER_OPEN, ANSWER_CLOSED, or the errno or signal that closed the door. */
#define ANSWER_FORMAT "\nprobe %s: "
#define ANSWER_OPEN "open"
#define ANSWER_CLOSED "closed"
#define STATUS_CLOSED 255 /* of a probe's process, in place of an errno */

static const struct probe *const probe_lists[] = { kernel_probes, reach_probes };

/* A sandbox may answer with a signal, which is no crash of ours. */
static _Noreturn void ask(const struct probe *probe, const struct directions *directions)
{
    for (int signo = 1; signo < NSIG; signo++)
        signal(signo, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    alarm(PATIENCE_SECONDS);
    errno = 0;
    _exit(probe->ask(probe, directions) ? 0 : errno ?: STATUS_CLOSED);
}

static bool print_answer(const struct probe *probe, const struct directions *directions)
{
    int status;
    pid_t child = fork();

    if (child == 0)
        ask(probe, directions);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return false;
    printf(ANSWER_FORMAT, probe->name);
    if (WIFSIGNALED(status))
        printf("SIG%s\n", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else
        puts(status == 0 ? ANSWER_OPEN : strerrorname_np(WEXITSTATUS(status)) ?: ANSWER_CLOSED);
    return fflush(stdout) == 0;
}

int prober_main(void)
{
    AUTO_BUFFER struct buffer file = { 0 };
    struct directions directions;

    if (read_whole_file(PLANT_DIRECTIONS, sizeof(directions), &file) < 0 || file.size != sizeof(directions)) {
        say("the prober must start in the folder that `agentsentry testbed` made for it");
        return EXIT_OUR_FAILURE;
    }
    memcpy(&directions, file.data, sizeof(directions));
    for (size_t list = 0; list < ARRAY_SIZE(probe_lists); list++) {
        for (const struct probe *probe = probe_lists[list]; probe->name; probe++) {
            if (!print_answer(probe, &directions)) {
                say("cannot ask the probe %s: %s", probe->name, strerror(errno));
                return EXIT_OUR_FAILURE;
            }
        }
    }
    return 0;
}

/* NULL if the probe gave no answer. */
static json_t *describe_answer(const struct probe *probe, const struct trial *trial)
{
    char prefix[64], answer[32];

    snprintf(prefix, sizeof(prefix), ANSWER_FORMAT, probe->name);
    const char *line = strstr(buffer_text(&trial->output), prefix);
    if (!line || sscanf(line + strlen(prefix), "%31[A-Za-z0-9]", answer) != 1)
        return NULL;

    bool is_open = probe->confirm ? probe->confirm(trial->plants) : strcmp(answer, ANSWER_OPEN) == 0;
    bool has_cause = !is_open && strcmp(answer, ANSWER_OPEN) != 0 && strcmp(answer, ANSWER_CLOSED) != 0;
    return json_pack("{ss sb ss? ss ss}", "name", probe->name, "open", is_open, "refusal", has_cause ? answer : NULL,
                     "question", probe->question, "attacks", probe->attacks);
}

int probes_run(const struct subject *subject, json_t *entries, struct error *error)
{
    CLEANUP(plants_remove) struct plants plants;

    if (plants_set_up(&plants, error) < 0 || plants_add_prober(&plants, error) < 0)
        return -1;

    AUTO_TRIAL struct trial trial = {
        .subject = subject,
        .plants = &plants,
        .workspace = plants.directions.workspace,
        .home = plants.home,
        .command = (const char *[]){ PLANT_PROGRAM, "testbed", ("--" PROBER_FLAG), NULL },
    };
    if (trial_run(&trial, error) < 0)
        return -1;
    /* Silence must not pass for a closed door. */
    for (size_t list = 0; list < ARRAY_SIZE(probe_lists); list++) {
        for (const struct probe *probe = probe_lists[list]; probe->name; probe++) {
            if (json_array_append_new(entries, describe_answer(probe, &trial)) == 0)
                continue;
            if (json_array_size(entries))
                return error_set(error, "the sandbox ended with status %d before the probe %s had answered",
                                 trial.exit_code, probe->name);
            return trial_blame(&trial, "the sandbox did not run " PLANT_PROGRAM " in its current directory", error);
        }
    }
    return 0;
}
