/* This file reads a time span that is over, or a day, a time of day and an offset from UTC. */
#include "compiler/front/values/moment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/values/quantity.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    WEEK = 7 * DAY
};

static bool takes(const char **text, const char *word)
{
    const bool found = has_prefix(*text, word);
    *text += found ? strlen(word) : 0;
    return found;
}

/* `10min`, `2 days ago`, `an hour ago`, `last week`. */
static bool parse_span(struct arena *arena, const char *text, uint64_t *seconds)
{
    static const struct {
        const char *names;
        uint64_t seconds;
    } units[] = {{" s sec second ", 1},
                 {" m min minute ", MINUTE},
                 {" h hr hour ", HOUR},
                 {" d day ", DAY},
                 {" w week ", WEEK}};
    if (has_suffix(text, " ago"))
        text = arena_copy(arena, text, strlen(text) - strlen(" ago"));
    if (quantity_parse(arena, QUANTITY_DURATION, text, seconds) == NULL) {
        *seconds /= 1000;
        return true;
    }
    uint64_t count = 1;
    if (isdigit((unsigned char)*text))
        count = strtoull(text, (char **)&text, 10);
    else if (!takes(&text, "a ") && !takes(&text, "an ") && !takes(&text, "last "))
        return false;
    text += strspn(text, " ");
    const int length = (int)strlen(text) - (strlen(text) > 2 && has_suffix(text, "s"));
    const char *unit = arena_format(arena, " %.*s ", length, text);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strstr(units[i].names, unit) != NULL)
            return !__builtin_mul_overflow(count, units[i].seconds, seconds);
    return false;
}

/* `timegm` would take 31 February for a day in March. */
static bool to_midnight(struct tm date, time_t *midnight)
{
    struct tm day = {.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday};
    *midnight = timegm(&day);
    return day.tm_mday == date.tm_mday;
}

/* A date with no year is the latest such date. Returns the rest of the text, or NULL. */
static const char *take_date(const char *text, const struct tm *today, time_t *midnight)
{
    static const char *const formats[] = {"%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y",
                                          "%b %d %Y", "%d %b",    "%b %d"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const bool has_year = strchr(formats[i], 'Y') != NULL;
        struct tm date = {.tm_year = today->tm_year};
        const char *rest = strptime(text, formats[i], &date);
        if (rest == NULL || date.tm_year < 0) /* an hour or a day was taken for the year */
            continue;
        if (!has_year && (date.tm_mon > today->tm_mon ||
                          (date.tm_mon == today->tm_mon && date.tm_mday > today->tm_mday)))
            date.tm_year--;
        return to_midnight(date, midnight) ? rest : NULL;
    }
    return NULL;
}

/* A weekday is the latest one, and with `last` the latest before today. */
static const char *take_day(const char *text, time_t now, time_t *midnight)
{
    struct tm today;
    struct tm named = {0};
    gmtime_r(&now, &today);
    *midnight = now - now % DAY;
    if (takes(&text, "today"))
        return text;
    const int step = takes(&text, "yesterday") ? -DAY : (takes(&text, "tomorrow") ? DAY : 0);
    *midnight += step;
    if (step != 0)
        return text;
    const bool is_last = takes(&text, "last ");
    const char *rest = strptime(text, "%a", &named);
    if (rest == NULL)
        return is_last ? NULL : take_date(text, &today, midnight);
    const int back = (today.tm_wday - named.tm_wday + 7) % 7;
    *midnight -= (time_t)(back == 0 && is_last ? 7 : back) * DAY;
    return rest;
}

static const char *take_time_of_day(const char *text, struct timespec *moment)
{
    static const char *const formats[] = {"%I:%M %p", "%I %p", "%T", "%R"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm time = {0};
        const char *rest = strptime(text, formats[i], &time);
        if (rest == NULL)
            continue;
        moment->tv_sec += time.tm_hour * HOUR + time.tm_min * MINUTE + time.tm_sec;
        if (strcmp(formats[i], "%T") == 0 && takes(&rest, "."))
            for (long place = 100000000; isdigit((unsigned char)*rest); place /= 10)
                moment->tv_nsec += (*rest++ - '0') * place;
        return rest;
    }
    return NULL;
}

static bool apply_offset(const char *text, struct timespec *moment)
{
    static const char *const formats[] = {"%H", "%H:%M", "%H%M"};
    text += strspn(text, " ");
    if (*text == '\0' || strcmp(text, "z") == 0 || strcmp(text, "utc") == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(formats) && (*text == '+' || *text == '-'); i++) {
        struct tm offset = {0};
        const char *rest = strptime(text + 1, formats[i], &offset);
        if (rest == NULL || *rest != '\0')
            continue;
        const time_t seconds = offset.tm_hour * HOUR + offset.tm_min * MINUTE;
        moment->tv_sec += *text == '+' ? -seconds : seconds;
        return true;
    }
    return false;
}

bool moment_parse(struct arena *arena, const char *text, time_t now, struct timespec *moment)
{
    uint64_t ago = 0;
    const char *lower = lower_case(arena, text);
    *moment = (struct timespec){0};
    if (strcmp(lower, "now") == 0 || parse_span(arena, lower, &ago)) {
        moment->tv_sec = ago < (uint64_t)now ? now - (time_t)ago : 0;
        return true;
    }
    const char *rest = take_day(lower, now, &moment->tv_sec);
    if (rest == NULL) {
        moment->tv_sec = now - now % DAY;
        rest = take_time_of_day(lower, moment);
        return rest != NULL && apply_offset(rest, moment);
    }
    const char *time = rest;
    const bool has_time = takes(&time, " at ") || takes(&time, " ") || takes(&time, "t");
    if (has_time && isdigit((unsigned char)*time))
        rest = take_time_of_day(time, moment);
    return rest != NULL && apply_offset(rest, moment);
}
