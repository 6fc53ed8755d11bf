/* Prints what the findings mean. Both return whether a command could start. */
#pragma once

#include "compiler/doctor/layers.h"

bool advise_on_host(struct arena *arena, const struct diagnosis findings[LAYERS]);
bool advise_on_policy(struct arena *arena, const struct diagnosis findings[LAYERS],
                      const struct compilation *policy, text_list options);
