/* This module checks a run's labels. The audit service and the monitor call it, without privilege.
 */
#pragma once

#include "enforcer/lib/base/options.h"

/* Takes KEY=VALUE. Returns a JSON object; or NULL, and then stores why. Both are for `free`. */
char *labels_to_json(word_list labels, char **fault);
