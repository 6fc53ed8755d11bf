/* The symbolic names of error numbers. Of the C libraries, only glibc has a function for them. */
#pragma once

/* Returns a static text such as "EPERM", or NULL if Linux has no error with this number. */
const char *errno_name(int error);
