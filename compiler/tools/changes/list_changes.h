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

/* One line for each change, under its draft's path. Returns how many there were. */
size_t changes_list(const struct changes *changes, enum selection selection);

void changes_list_json(const struct changes *changes);
