/*
 * This file reads the date of `ambit compile --expires`. `strptime` is of no use for that: it takes
 * `31-01-31` for a date, and musl's has no offsets.
 */
#include "compiler/back/expiry.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "enforcer/lib/bundle/bundle.h"

/* Takes the text if it has this shape, in which `9` is any digit, and stores each run of digits. */
static bool take(const char **text, const char *shape, int *const *numbers)
{
    const char *next = *text;
    for (size_t i = 0; shape[i] != '\0'; i++)
        if (shape[i] == '9' ? !isdigit((unsigned char)next[i])
                            : toupper((unsigned char)next[i]) != shape[i])
            return false;
    for (int number = 0; *shape != '\0'; shape++, next++) {
        number = *shape == '9' ? number * 10 + (*next - '0') : 0;
        if (*shape == '9' && shape[1] != '9')
            **numbers++ = number;
    }
    *text = next;
    return true;
}

/* Returns whether the text is a zone or nothing, and gives the seconds by which that leads UTC. */
static bool read_zone(const char *text, int *offset)
{
    int hours = 0;
    int minutes = 0;
    text += *text == ' ';
    const int sign = *text == '-' ? -1 : 1;
    if (!take(&text, sign < 0 ? "-99:99" : "+99:99", (int *[]){&hours, &minutes}))
        return *text == '\0' || strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0;
    *offset = sign * (hours * 60 + minutes) * 60;
    return *text == '\0' && hours < 24 && minutes < 60;
}

bool expiry_parse(const char *text, uint64_t *second)
{
    struct tm given = {0};
    int offset = 0;
    if (!take(&text, "9999-99-99", (int *[]){&given.tm_year, &given.tm_mon, &given.tm_mday}))
        return false;
    if (take(&text, *text == ' ' ? " 99:99" : "T99:99", (int *[]){&given.tm_hour, &given.tm_min}))
        (void)take(&text, ":99", (int *[]){&given.tm_sec});
    if (!read_zone(text, &offset))
        return false;
    given.tm_year -= 1900;
    given.tm_mon -= 1;
    struct tm normal = given;
    const time_t moment = timegm(&normal) - offset;
    *second = (uint64_t)moment;
    return moment >= 0 && *second <= EXPIRY_LATEST && normal.tm_mon == given.tm_mon &&
           normal.tm_mday == given.tm_mday && normal.tm_hour == given.tm_hour &&
           normal.tm_min == given.tm_min;
}
