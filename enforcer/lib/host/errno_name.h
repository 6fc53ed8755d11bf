/* The symbolic names of error numbers. Of the C libraries, only glibc has a function for them. */
#pragma once

/* Returns a static text such as "EPERM", "0" for 0, or NULL if Linux has no error with this number.
 */
const char *errno_name(int error);
