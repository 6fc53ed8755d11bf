/* These functions check names that go into another program's command line or objects. */
#pragma once

#include <stdbool.h>

/* Lower-case letters, digits and inner hyphens: at most 63. */
bool is_dns_label(const char *text);
/* The same with inner dots too: at most 253. */
bool is_dns_name(const char *text);
/* The characters of an image's or a network's name, and no option's start. */
bool is_reference(const char *text);
