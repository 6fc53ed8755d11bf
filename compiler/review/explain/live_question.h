/*
 * This module turns a request into a question for `ambit-run --probe`
 * (enforcer/services/init/probe/probe.h).
 */
#pragma once

#include "compiler/review/explain/request_answer.h"

struct question {
    text_list words;
    const char *variable; /* NAME=VALUE to put in the launcher's environment, or NULL */
    const char *instead;  /* what is asked about, if not the very thing; or NULL */
    const char *obstacle; /* why there is no question, or NULL */
    bool only_confirms;   /* a refusal may be for the probe's own arguments, and proves nothing */
};

struct question question_for(const struct answer *answer);
