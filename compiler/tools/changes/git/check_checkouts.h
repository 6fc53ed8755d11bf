/* This module keeps each of the host's work trees consistent with its HEAD and its index. */
#pragma once

#include "compiler/tools/changes/git/repository.h"

/* Call it once the refs are checked. Returns false if git fails. */
bool checkouts_check(struct changes *changes, struct repository *repository);
