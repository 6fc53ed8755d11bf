/*
 * This module works through jobs that may bring further jobs, on several threads if there turn out
 * to be many. The index of directories uses it.
 */
#pragma once

struct work_stack;

/* It takes over `job`, and may run on any thread, beside other calls of itself. */
typedef void work_function(struct work_stack *stack, void *job);

/* Returns when every job is done and every other thread has gone. */
void work_stack_run(work_function *work, void *first_job);

void work_stack_add(struct work_stack *stack, void *job);
