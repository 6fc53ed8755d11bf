#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/policy.h"

/* Adds a string to the policy's texts. Pointers from `policy_text` stay valid. */
text_id texts_add(struct arena *arena, struct policy *policy, const char *text);
