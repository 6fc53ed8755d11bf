/* These functions show a run's questions on standard output, and pass a person's answers on. */
#pragma once

#include "compiler/tools/runs/running.h"

/* Returns false, and says why, if the question of that id no longer waits. 0 means the oldest. */
bool approve_one(struct running *run, uint64_t id, enum run_request_kind answer);

/* Takes an answer for each question from standard input, until that ends or the run does. */
void approve_each(struct running *run);
