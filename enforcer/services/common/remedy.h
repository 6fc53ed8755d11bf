/* Says what to do about a host that refuses namespaces. It only reads the kernel's settings. */
#pragma once

#include <stdbool.h>

/* Text to append to the error: empty, or a semicolon, the cause and the narrowest remedy. */
const char *remedy_for_namespaces(bool privileged, int error);
