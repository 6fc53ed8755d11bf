#pragma once

#include "enforcer/lib/bundle/bundle.h"

/* Takes the kernel's name for an architecture, or Debian's. Returns whether it knows the name. */
bool arch_parse(const char *name, enum bundle_arch *arch);
