/* This function lets a project download from the registries that the user's own tools use. */
#pragma once

#include "compiler/tools/init/outline.h"

void package_hosts_add(struct outline *outline);
