/* This module keeps one line of progress on standard error, if that is a terminal. */
#pragma once

#include <stdint.h>

/* Shows `doing`, and unless `total` is 0, how many of that many bytes are done. */
void progress_show(const char *doing, uint64_t done, uint64_t total);

/* Erases the line, so that a message can take its place. */
void progress_clear(void);
