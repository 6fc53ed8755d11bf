/* This file keeps each thread's last error, and the library's clock. */
#include "sdk/c/common.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

static _Thread_local char last_error[4096];

const char *ambit_version(void)
{
    return AMBIT_VERSION;
}

const char *ambit_error(void)
{
    return last_error;
}

void ambit_free(void *memory)
{
    free(memory);
}

int set_error(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    errno = error;
    (void)vsnprintf(last_error, sizeof(last_error), format, arguments);
    va_end(arguments);
    errno = error;
    return -1;
}

void close_descriptor(int *descriptor)
{
    const int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = error;
}

static int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_ms() + timeout_ms;
}

int time_until(int64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    const int64_t left = deadline - clock_ms();
    return (int)MIN(MAX(left, 0), INT_MAX);
}

int poll_until(struct pollfd *sources, size_t count, int64_t deadline)
{
    int ready = 0;
    do
        ready = poll(sources, count, time_until(deadline));
    while (ready < 0 && errno == EINTR);
    return ready;
}
