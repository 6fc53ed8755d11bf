/* Changes are checked against the host before they are listed or applied. */
#pragma once

#include "compiler/tools/changes/changes.h"

/*
 * Compares every item that is not excluded with the host, which it does not change, and fills in
 * `done`, `refusal` and `seen`. Returns the number of refusals.
 */
size_t changes_check(struct changes *changes);
