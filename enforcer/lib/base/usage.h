/* What `ambit-run --help` prints. It is text alone: run/options.c parses the options. */
#pragma once

extern const char usage_text[];
