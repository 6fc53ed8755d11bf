/* These functions print diagnostics, as text for people and as JSON or SARIF for tools. */
#pragma once

#include <stdio.h>

#include "compiler/base/diagnostics.h"

/* `file:line:col: error: ...`, the source line, a caret and the hint. */
void report_text(const struct diagnostics *diagnostics, FILE *out);
void report_errors(const struct diagnostics *diagnostics, FILE *out);

void report_json(const struct diagnostics *diagnostics, FILE *out);
/* SARIF 2.1.0. */
void report_sarif(const struct diagnostics *diagnostics, FILE *out);
