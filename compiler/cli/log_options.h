/* `ambit log` and `ambit replay` share the options that select records, and name logs alike. */
#pragma once

#include "compiler/base/log/log_filter.h"
#include "compiler/cli/command.h"

#define FILTER_HELP                                                                                \
    "  --label KEY=VALUE  only runs with this label; give it again to need several\n"              \
    "  --since WHEN       only from then on: 10min, 2 days ago, yesterday, monday 9:00,\n"         \
    "                     2030-01-31T09:00. Days and times are in UTC, or end in +01:00\n"         \
    "  --until WHEN       only before then\n"

/* Takes those as 'L', 'S' and 'U', and ignores others. Returns false after reporting a bad value.
 */
bool take_filter_option(const struct invocation *call, struct log_filter *filter, int option);

/* The operands from `argv[first]` on. */
text_list operands_from(const struct invocation *call, int first);
