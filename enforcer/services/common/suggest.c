/*
 * This file words a refused request as a rule, and checks that the rule would mean nothing more.
 * The monitor and init call it, and neither has privilege.
 */
#include "enforcer/services/common/suggest.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/match/call.h"
#include "enforcer/lib/match/host.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LONGEST_WORD = 800, /* so that no message is cut */
    DEEPEST_PATH = 64,
    LONGEST_LABEL = 63,
    HTTP_PORT = 80,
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

char *suggest_rule_with(const char *verb, const char *word)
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
    if (event->kind == EVENT_CONNECT && is_about_a_question(event) && report->text[0] != '\0' &&
        !is_plain_host(report->text))
        return "no rule can name it";
    if (event->kind == EVENT_CONNECT)
        return connect_obstacle(launch, report);
    if (event->kind == EVENT_WRITE && *report_next(report, report->text) == '\0')
        return "the sandbox keeps that place read-only; have the job write elsewhere";
    if (event->kind == EVENT_SYSCALL)
        return futile_call(report->text);
    if (event->kind == EVENT_INBOUND && event->protocol == PROTOCOL_UDP)
        return "`listen` is for TCP only";
    if (event->kind == EVENT_LOOKUP && !is_plain_host(report->text))
        return "no rule can name it";
    if (event->kind == EVENT_REQUEST &&
        !is_plain_path(report_next(report, report_next(report, report->text))))
        return "no `request` rule matches it";
    return NULL;
}

/* A rule for a path that the host lacks would stop the next launch. */
static bool host_lacks(const char *path)
{
    return access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool suggest_is_about_the_host(const struct report *report)
{
    const char *granted = report_next(report, report_next(report, report->text));
    if (report->event.kind == EVENT_READ)
        return access(granted, F_OK) == 0;
    return *granted == '\0' || !host_lacks(granted);
}

static char *file_rule(const struct report *report)
{
    const char *spelt = report_next(report, report->text);
    const char *verb = verbs[report->event.kind];
    struct stat status;
    if (stat(report_next(report, spelt), &status) < 0)
        return suggest_rule_with(verb, spelt);
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        verb = "device";
    return suggest_rule_with(S_ISSOCK(status.st_mode) ? "socket" : verb, spelt);
}

static char *run_rule(const struct report *report, const char **obstacle)
{
    const char *spelt = report_next(report, report->text);
    const size_t length = strlen(spelt);
    if (length > 1 && spelt[length - 1] == '/') {
        FREEING char *const tree = format_text("%.*s", (int)length - 1, spelt);
        return suggest_rule_with("run", tree);
    }
    if (report->event.cause == CAUSE_INTERPRETER && host_lacks(report->text)) {
        *obstacle = strchr(report->text, '\r') != NULL
                        ? "a script's #! line ends in a carriage return; save it with Unix line "
                          "endings"
                        : "a script names this interpreter, which is not on this host; install it";
        return NULL;
    }
    return suggest_rule_with("run", spelt);
}

/* A plain grant takes the place of the rule that asked, so it needs that rule's options. */
static char *connect_rule_after_question(const struct policy *policy, const struct report *report)
{
    FREEING char *const request = suggest_request(report);
    const uint32_t port = report->event.port;
    const uint32_t usual_on_port = port == HTTP_PORT ? PROTOCOL_HTTP : PROTOCOL_TCP;
    const uint32_t usual = port == HTTPS_PORT ? PROTOCOL_TLS : usual_on_port;
    FOR_EACH(rule, policy->hosts) {
        if (rule->origin != report->event.origin || report->text[0] == '\0')
            continue;
        const char *checked = rule->protocols == PROTOCOL_TLS ? " tls" : " http";
        const char *protocol = rule->protocols == PROTOCOL_TCP ? " tcp" : checked;
        return format_text("%s%s%s%s", request, rule->protocols == usual ? "" : protocol,
                           rule->flags & RULE_ECH ? " ech" : "",
                           rule->flags & RULE_PRIVATE ? " private" : "");
    }
    return format_text("%s", request);
}

char *suggest_rule(const struct launch *launch, const struct report *report, const char **obstacle)
{
    const uint32_t kind = report->event.kind;
    *obstacle = obstacle_to(launch, report);
    if (*obstacle != NULL)
        return NULL;
    *obstacle = "no rule can name it";
    if (kind == EVENT_READ || kind == EVENT_WRITE)
        return file_rule(report);
    if (kind == EVENT_RUN)
        return run_rule(report, obstacle);
    if (kind == EVENT_SYSCALL)
        return suggest_rule_with(verbs[kind], report->text);
    if (kind == EVENT_CONNECT && is_about_a_question(&report->event))
        return connect_rule_after_question(&launch->bundle.policy, report);
    return suggest_request(report);
}
