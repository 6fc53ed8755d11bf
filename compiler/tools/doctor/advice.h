/* These functions print what the findings of `ambit doctor` mean. */
#pragma once

#include "compiler/tools/doctor/host_layers.h"

bool advise_on_host(struct arena *arena, const struct diagnosis findings[LAYERS]);
bool advise_on_policy(struct arena *arena, const struct diagnosis findings[LAYERS],
                      const struct compilation *policy, text_list options);
