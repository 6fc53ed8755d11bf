/* This module works out how many bytes a run can send, and which rules leave that unbounded. */
#pragma once

#include "compiler/review/show/summary.h"

/* Fills the summary's TOPIC_SENDS and `most_sent`. */
void outflow_describe(struct summary *summary);
