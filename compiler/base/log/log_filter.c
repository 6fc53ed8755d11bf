/* This file compares a record's labels and times with those that were asked for. */
#include "compiler/base/log/log_filter.h"

#include <string.h>

bool filter_admits_labels(const struct log_filter *filter, const struct value *record)
{
    FOR_EACH(wanted, filter->labels) {
        const struct value *label = member_of(member_of(record, "labels"), wanted->key);
        if (label == NULL || strcmp(label->text, wanted->value) != 0)
            return false;
    }
    return true;
}

bool filter_admits_times(const struct log_filter *filter, const char *first, const char *last)
{
    return (filter->since == NULL || strcmp(last, filter->since) >= 0) &&
           (filter->until == NULL || strcmp(first, filter->until) < 0);
}
