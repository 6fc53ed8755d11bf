#pragma once

#include "enforcer/lib/base/launch.h"

/* The result points into `argv`. */
struct options options_parse(char *const *argv);
