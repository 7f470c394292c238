/* The sentry's side of platform/loan.h. While a task holds a loan, its signal mask, its actions and one of its files
 * may be out of date here. So a loan is recalled, by loan_recall(), before anything can look at those or change them,
 * and the task's own calls then count as having come first. Nothing here parks. */
#pragma once

#include "platform/platform.h"

struct task;

/* Call as the task goes back to the guest. `call` is what it has just made, with `result`, or NULL. */
void loan_grant(struct task *task, const struct platform_trap *call, long result);
/* Call before the task's call runs: recalls every loan that the call might bear on. */
void loans_recall_for(struct task *task, const struct platform_trap *call);
