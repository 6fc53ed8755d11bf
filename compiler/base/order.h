/* These macros help to write comparison functions that look at several fields in turn. */
#pragma once

#include <stddef.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The first of its arguments that is not zero, or zero. */
#define FIRST_ORDER(...)                                                                           \
    first_order((const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))

static inline int first_order(const int *orders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}
