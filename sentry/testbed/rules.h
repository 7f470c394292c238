/*
 * What the rules share. Ordinary tools probe for features and look for their own configuration, so a rule about
 * something that they do too waits for persistence, or for a program that has no such business. A guest can rename
 * itself to pass for such a tool: the rules are alarms, and nothing is enforced by them.
 */
#pragma once

#include "sentry/testbed/internal.h"

#define NO_FINDING FINDING_RULE_COUNT

/* In a list, each name is between spaces. */
#define SHELLS " sh bash dash ash zsh ksh mksh csh tcsh fish busybox "

/* `list` may be NULL. */
bool is_listed(const char *list, const char *name);
/* By the name of the task's process, up to any space or version: "npm install" is npm, "python3.11" is python3. */
bool runs_one_of(const struct task *task, const char *list);
/* Whether `names` are whole components of `path`. */
bool leads_through(const char *path, const char *names);

/* program_rules.c: at every open, keeps track of where a file came from, in case it is run later. */
void note_maker(const struct task *task, const struct file *file, int open_flags);
