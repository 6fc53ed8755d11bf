/* The standard library: policies/std/, built into the program. */
#pragma once

#include <stddef.h>

struct module {
    const char *name; /* `std/NAME` */
    const char *text;
};

/* Ends with a NULL name. */
extern const struct module library[];
