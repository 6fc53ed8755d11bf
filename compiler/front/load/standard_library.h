/* The standard library is the modules of policies/std/, which the build puts into the program. */
#pragma once

#include <stddef.h>

struct module {
    const char *name; /* `std/NAME` */
    const char *text;
};

/* Ends with a NULL name. */
extern const struct module library[];
