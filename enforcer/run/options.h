#pragma once

#include "enforcer/base/launch.h"

/* The result points into `argv`. */
struct options options_parse(char *const *argv);
