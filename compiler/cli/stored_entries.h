/* `ambit images` and `ambit kept` each list or delete the entries of a folder, in the same way. */
#pragma once

#include <jansson.h>

#include "compiler/cli/command.h"

struct entries_config {
    const char *folder; /* or NULL for the usual one */
    bool deletes;       /* the operands name what */
    bool as_json;
};

/*
 * Reads `--json`, `--delete`, and the option that names the folder. `operands` is the word for what
 * `--delete` takes. Returns false after reporting a misuse.
 */
bool entries_read_options(const struct invocation *call, const char *folder_option,
                          const char *operands, struct entries_config *config);

/* Whether a run holds a lock on the entry's directory. */
bool entry_is_in_use(int directory);

/* A member of an entry's description, or "" if that is missing or no text. */
const char *entry_text(const json_t *description, const char *key);
