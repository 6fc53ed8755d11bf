/*
 * These functions print what `ambit show --seccomp`, `--egress` and `--mounts` show. They need
 * nothing but a bundle.
 */
#pragma once

#include <stdio.h>

#include "enforcer/lib/bundle/rules.h"

void list_seccomp(const struct bundle *bundle, FILE *out);
void list_egress(const struct bundle *bundle, FILE *out);
void list_mounts(const struct bundle *bundle, FILE *out);
