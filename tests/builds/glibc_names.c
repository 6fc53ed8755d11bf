/*
 * Debian has no libraries built for musl, so the musl build of `make test-builds` links those that
 * were built for glibc. This file gives them the few names of glibc's that they need, without the
 * bounds checks. Ambit's own code needs none of them.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* clang-format off */
#define WITH_ARGUMENTS(last, call) \
    { va_list rest; va_start(rest, last); const int result = call; va_end(rest); return result; }

char __libc_single_threaded;

void __explicit_bzero_chk(void *to, size_t size) { explicit_bzero(to, size); }
void *__memcpy_chk(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
void *__memmove_chk(void *to, const void *from, size_t size) { return memmove(to, from, size); }
char *__strcat_chk(char *to, const char *from) { return strcat(to, from); }
char *__strcpy_chk(char *to, const char *from) { return strcpy(to, from); }
char *__strncpy_chk(char *to, const char *from, size_t size) { return strncpy(to, from, size); }
char *__realpath_chk(const char *path, char *to) { return realpath(path, to); }
ssize_t __read_chk(int file, void *to, size_t size) { return read(file, to, size); }
int fcntl64(int file, int command, long argument) { return fcntl(file, command, argument); }

void *rawmemchr(char *next, int byte)
{
    while (*next != (char)byte)
        next++;
    return next;
}

int __vdprintf_chk(int file, int level, const char *format, va_list rest)
    { return vdprintf(file, format, rest); }
int __vfprintf_chk(FILE *file, int level, const char *format, va_list rest)
    { return vfprintf(file, format, rest); }
int __vsnprintf_chk(char *to, size_t size, int level, size_t room, const char *format, va_list rest)
    { return vsnprintf(to, size, format, rest); }
int __printf_chk(int level, const char *format, ...)
    WITH_ARGUMENTS(format, vprintf(format, rest))
int __fprintf_chk(FILE *file, int level, const char *format, ...)
    WITH_ARGUMENTS(format, vfprintf(file, format, rest))
int __sprintf_chk(char *to, int level, size_t room, const char *format, ...)
    WITH_ARGUMENTS(format, vsprintf(to, format, rest))
int __snprintf_chk(char *to, size_t size, int level, size_t room, const char *format, ...)
    WITH_ARGUMENTS(format, vsnprintf(to, size, format, rest))
