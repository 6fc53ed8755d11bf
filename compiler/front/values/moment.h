/* This function reads a moment as a person types it: `yesterday 14:00`, `2 days ago`, a date. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "compiler/base/arena.h"

/* Days and times are in UTC unless the text has an offset. Returns whether it knows the form. */
bool moment_parse(struct arena *arena, const char *text, time_t now, struct timespec *moment);
