/* The program that the benchmarks run inside each sandbox, to time single calls and short loops. */
#pragma once

/* Ends the program, with the cause, if a call does not do its work. */
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

/* One thing to measure. `run` gives the figure; what `size` counts is its own affair. */
struct probe {
    const char *name;
    double (*run)(long size);
};

/* Each ends with a row that has no name. */
extern const struct probe call_probes[], transfer_probes[], work_probes[], growth_probes[];

_Noreturn void fail(const char *what);
double now(void);

/* Repeats a step for the time given on the command line, after a warm-up, and gives the seconds that one takes. */
double seconds_each(void (*step)(int fd), int fd);

/* A new file, open for reading and writing, in the workspace or in the temporary folder. */
int workspace_file(void);
int temporary_file(void);
const char *temporary_folder(void);

void reap(int pid);

/* The seconds that a byte takes to reach a second process through a pipe, and to come back. */
double pipe_round_trip(long size);
