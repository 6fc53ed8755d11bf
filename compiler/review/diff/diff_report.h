/* These functions print a comparison for people, for a pull request and for tools. */
#pragma once

#include <stdio.h>

#include "compiler/review/diff/diff.h"

struct diff_report {
    struct arena *arena;
    const struct comparison *comparison;
    const char *old_label; /* what the two sides are called: `old`, `boundary` */
    const char *new_label;
};

void diff_print_text(const struct diff_report *report, FILE *out);
void diff_print_markdown(const struct diff_report *report, FILE *out);
void diff_print_json(const struct diff_report *report, FILE *out);
