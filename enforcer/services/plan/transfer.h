/*
 * This module turns a plan into flat blocks and back. The core gets only the steps, in the form
 * that lib/plan/steps.h describes. Init and the clean-up get all that they use of the plan. The
 * planner sends with the caller's rights; init reads with the workload's, and the clean-up with the
 * caller's.
 */
#pragma once

#include "enforcer/services/plan/plan.h"

void transfer_send_steps(int channel, const step_table *steps);
void transfer_send_plan(int channel, const struct plan *plan);

/* Exits if the planner has gone without sending one. What the plan points to is never freed. */
struct plan transfer_await_plan(int channel, const struct launch *launch);

/* The same without a channel. The bytes are on the heap, and the unpacked plan points into them. */
char *transfer_pack_plan(const struct plan *plan, size_t *size);
struct plan transfer_unpack_plan(char *bytes, size_t size, const struct launch *launch);

/* The clean-up gets these after its plan. They arrive marked as stale, and last to the end. */
void transfer_send_indexes(int channel, struct directory_indexes indexes);
struct directory_indexes transfer_await_indexes(int channel);
