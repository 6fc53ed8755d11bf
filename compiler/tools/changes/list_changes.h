/*
 * This module shows checked changes on standard output. All text from the workload is made
 * printable.
 */
#pragma once

#include "compiler/tools/changes/changes.h"

enum selection {
    LIST_ALL,
    LIST_PENDING, /* neither excluded nor on the host already */
    LIST_REFUSED
};

/* One line for each change, under its draft's path. Returns how many were selected; among
   pending ones, those that are left out are shown but not counted. */
size_t changes_list(const struct changes *changes, enum selection selection);

void changes_list_json(const struct changes *changes);

/* The rest is shared with the listing of repositories. */
struct listing {
    const struct changes *changes;
    enum selection selection;
    const char *heading; /* the draft's path, until it has been printed */
    size_t count;
};

struct outcome {
    bool excluded;
    bool done;
    const char *refusal;
    const char *left_out;
    const char *warning;
};

/* Starts the line of a change. Returns false if that is not selected. */
bool listing_begin(struct listing *listing, const char *verb, const struct outcome *outcome);
/* Prints `before` as it is, and `text` escaped. */
void listing_put(const char *before, const char *text);
void listing_end(const struct listing *listing, const struct outcome *outcome);

json_t *json_text_or_null(const char *text);
