/* This module selects records by their labels and their time, for `ambit log` and `replay`. */
#pragma once

#include "compiler/base/log/log_value.h"
#include "compiler/base/text.h"

struct wanted_label {
    const char *key;
    const char *value; /* as records spell it */
};

/* Zeros select all. Times are spelt as in records, and so compare as text. */
struct log_filter {
    TABLE(struct wanted_label) labels;
    const char *since;
    const char *until; /* the first moment that is left out */
};

bool filter_admits_labels(const struct log_filter *filter, const struct value *record);
/* Whether any moment from `first` to `last` is selected. */
bool filter_admits_times(const struct log_filter *filter, const char *first, const char *last);
