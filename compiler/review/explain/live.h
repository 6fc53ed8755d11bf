/*
 * This module puts a request to the kernel. Each gets a sandbox of its own, so none spends
 * another's budget.
 */
#pragma once

#include "compiler/review/explain/request_answer.h"

struct live_result {
    enum verdict verdict; /* VERDICT_UNKNOWN if the kernel was not asked, or could not tell */
    const char *detail; /* the errno, the directory that stood in, or the obstacle; may be empty */
    bool broken;        /* the launch failed, and has said why on standard error */
};

/* `launch` is what follows `ambit run`: the policy, and options for `ambit-run`. */
struct live_result live_ask(const struct answer *answer, text_list launch);
