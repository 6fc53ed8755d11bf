/*
 * This module makes the files inside gVisor what the policy says, before any command starts. The
 * inner init calls it, with capabilities that count only in gVisor's kernel.
 */
#pragma once

#include "enforcer/services/init/init.h"

/* Fails if this runsc would run code from a `noexec` mount, or leave files that no rule grants. */
void inner_files_adjust(const struct sandbox *sandbox);
