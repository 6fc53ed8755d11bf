/* This module reads the operand of `image`, as registries and their clients spell it. */
#pragma once

#include "compiler/base/diagnostics.h"

struct image_name {
    const char *repository; /* with its registry if that was given, and without a tag */
    const char *digest;     /* in lower case, without `sha256:` */
    const char *spelling;   /* all of it; a tag stays, for the reader */
};

/* Returns NULL, or what is wrong. */
const struct problem *image_name_parse(struct arena *arena, const char *text,
                                       struct image_name *image);
