/* Makes text from a user or a workload safe to put on a terminal or in a line of a log. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Decodes the UTF-8 character that starts the NUL-terminated `text`. Returns its length in bytes,
 * or 0 if the bytes there are not valid UTF-8.
 */
size_t utf8_decode(const char *text, uint32_t *character);

/*
 * Copies `text`, with `\xNN` for each byte of invalid UTF-8, of a control character and of a
 * character that reorders or hides text. What does not fit is cut. Returns `out`.
 */
const char *printable(const char *text, char *out, size_t size);
