/* These functions add the rules for the tools that the project needs. */
#pragma once

#include "compiler/tools/init/outline.h"

/* Adds a module for each language that the project's file names suggest, and notes its commands. */
void toolchains_add_modules(struct outline *outline);

/* Makes each of the outline's commands mean inside what it means on the user's PATH. */
void toolchains_add_installations(struct outline *outline);
