#include "enforcer/helper/monitor/suggest.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

#include "enforcer/base/printable.h"
#include "enforcer/match/host.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LONGEST_WORD = 800, /* so that no message is cut */
    DEEPEST_PATH = 64,
    LONGEST_LABEL = 63,
    HTTPS_PORT = 443
};

static const char *const verbs[EVENT_KINDS] = {
    [EVENT_RUN] = "run",         [EVENT_READ] = "read",      [EVENT_WRITE] = "write",
    [EVENT_SYSCALL] = "syscall", [EVENT_LOOKUP] = "connect",
};

/* Those that a policy may not hold, and that `printable` lets through. */
static bool is_invisible(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {0xad, 0xad},     {0x34f, 0x34f},     {0x115f, 0x1160},   {0x17b4, 0x17b5},
        {0x180b, 0x180f}, {0x3164, 0x3164},   {0xfe00, 0xfe0f},   {0xffa0, 0xffa0},
        {0xfff0, 0xfff8}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

/* Even in quotes `*` is a wildcard and `$` a parameter. A backquote would end the message's own. */
static bool is_spellable(const char *word)
{
    char shown[4 * LONGEST_WORD + 8];
    if (*word == '\0' || strlen(word) > LONGEST_WORD || strpbrk(word, "*`") != NULL ||
        strchr(word + 1, '$') != NULL || strstr(word, "/..") != NULL ||
        strcmp(word, printable(word, shown, sizeof(shown))) != 0)
        return false;
    size_t depth = 0;
    for (uint32_t character = 0; *word != '\0'; depth += character == '/') {
        word += utf8_decode(word, &character);
        if (is_invisible(character))
            return false;
    }
    return depth <= DEEPEST_PATH;
}

static char *rule_with_word(const char *verb, const char *word)
{
    if (!is_spellable(word))
        return NULL;
    if (word[strspn(word, ALPHANUMERIC "/._+-@~$")] == '\0' && strcasecmp(word, "any") != 0 &&
        strcasecmp(word, "because") != 0)
        return format_text("%s %s", verb, word);
    FREEING char *const escaped = allocate(2 * strlen(word) + 1);
    for (char *out = escaped; *word != '\0'; *out++ = *word++)
        if (*word == '"' || *word == '\\')
            *out++ = '\\';
    return format_text("%s \"%s\"", verb, escaped);
}

/* A last label that starts with a digit could be read as part of an address. */
static bool is_plain_host(const char *name)
{
    for (;;) {
        const size_t length = strspn(name, ALPHANUMERIC "-_");
        if (length == 0 || length > LONGEST_LABEL || name[0] == '-' || name[length - 1] == '-')
            return false;
        if (name[length] != '.')
            return name[length] == '\0' && isalpha((unsigned char)name[0]);
        name += length + 1;
    }
}

static char *connect_request(const struct report *report)
{
    const struct event *event = &report->event;
    const char *transport = event->protocol == PROTOCOL_UDP ? " udp" : "";
    const char *host = report->text;
    char address[INET6_ADDRSTRLEN];
    if (*host == '\0' && address_classify(&event->address) == ADDRESS_LOOPBACK)
        host = "localhost";
    if (*host != '\0')
        return format_text("connect %s:%u%s", host, event->port, transport);
    address_format(&event->address, address, sizeof(address));
    return address_is_ipv4(&event->address)
               ? format_text("connect %s:%u%s", address, event->port, transport)
               : format_text("connect [%s]:%u%s", address, event->port, transport);
}

static char *http_request(const struct report *report)
{
    const char *method = report_next(report, report->text);
    FREEING char *const port = format_text(":%u", report->event.port);
    return format_text("request %s%shttps://%s%s%.*s", method, *method != '\0' ? " " : "",
                       report->text, report->event.port != HTTPS_PORT ? port : "", LONGEST_WORD,
                       report_next(report, method));
}

/* Whether a rule that spells this path means just this path. */
static bool is_plain_path(const char *path)
{
    return strlen(path) < LONGEST_WORD && path[strspn(path, ALPHANUMERIC "/._+-@~:=%")] == '\0';
}

char *suggest_request(const struct report *report)
{
    const struct event *event = &report->event;
    if (event->kind == EVENT_INBOUND)
        return format_text("listen %u", event->port);
    if (event->kind == EVENT_SYSCALL && report->text[0] == '\0')
        return format_text("syscall number %u", event->port);
    if (event->kind == EVENT_REQUEST)
        return http_request(report);
    if (verbs[event->kind] == NULL)
        return connect_request(report);
    return format_text("%s %.*s", verbs[event->kind], LONGEST_WORD, report->text);
}

static const char *connect_obstacle(const struct launch *launch, const struct report *report)
{
    const struct event *event = &report->event;
    const bool named = report->text[0] != '\0';
    if (event->protocol == PROTOCOL_UDP && !launch->direct)
        return "only `network direct` carries UDP";
    if (event->port == 0)
        return "no rule can name port 0";
    if (!named && address_classify(&event->address) == ADDRESS_NEVER)
        return "it is a link-local, multicast or broadcast address";
    if (!named && !launch->direct &&
        is_in_stand_in_network(&launch->bundle.policy, &event->address))
        return "that address stands in for no name";
    return NULL;
}

static const char *obstacle_to(const struct launch *launch, const struct report *report)
{
    const struct event *event = &report->event;
    if (event->kind == EVENT_CONNECT)
        return connect_obstacle(launch, report);
    if (event->kind == EVENT_INBOUND && event->protocol == PROTOCOL_UDP)
        return "`listen` is for TCP only";
    if (event->kind == EVENT_LOOKUP && !is_plain_host(report->text))
        return "no rule can name it";
    if (event->kind == EVENT_REQUEST &&
        !is_plain_path(report_next(report, report_next(report, report->text))))
        return "no `request` rule matches it";
    return NULL;
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
}

char *suggest_rule(const struct launch *launch, const struct report *report, const char **obstacle)
{
    const uint32_t kind = report->event.kind;
    *obstacle = obstacle_to(launch, report);
    if (*obstacle != NULL)
        return NULL;
    *obstacle = "no rule can name it";
    if ((kind == EVENT_READ || kind == EVENT_WRITE) && is_device(report->text))
        return rule_with_word("device", report_next(report, report->text));
    if (kind == EVENT_RUN || kind == EVENT_READ || kind == EVENT_WRITE)
        return rule_with_word(verbs[kind], report_next(report, report->text));
    if (kind == EVENT_SYSCALL)
        return rule_with_word(verbs[kind], report->text);
    return suggest_request(report);
}
