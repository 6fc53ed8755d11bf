/* This file parses the words of a request, with one reader for each kind. */
#include "compiler/front/values/request_syntax.h"

#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"

/* Reads the words after the keyword. `*next` is left at a word that is wrong, else at the last. */
struct operands {
    struct arena *arena;
    const char *const *next;
    const char *const *last;
};

/* Steps up may only come first, where they cannot mislead. */
static const struct problem *read_relative(struct arena *arena, const char *text, const char **path)
{
    struct buffer start = {.arena = arena};
    buffer_add(&start, ".");
    for (; has_prefix(text, "../") || strcmp(text, "..") == 0; text += 2 + strspn(text + 2, "/"))
        buffer_add(&start, "/..");
    const char *rest = "/";
    const struct problem *problem =
        path_parse(arena, arena_format(arena, "/%s", text), MAY_HAVE_SHELL, &rest);
    *path = arena_format(arena, "%s%s", buffer_text(&start), strcmp(rest, "/") == 0 ? "" : rest);
    return problem;
}

static const struct problem *read_path(struct operands *words, struct request *request)
{
    if (strchr("/~$", **words->next) == NULL)
        return read_relative(words->arena, *words->next, &request->subject);
    return path_parse(words->arena, *words->next, MAY_HAVE_PARAM | MAY_HAVE_SHELL,
                      &request->subject);
}

static const struct problem *read_command(struct operands *words, struct request *request)
{
    if (**words->next == '-')
        return problem_new(words->arena, "the command comes straight after `run`",
                           "`%s` is not a command", *words->next);
    const struct problem *problem =
        strchr(*words->next, '/') != NULL
            ? read_path(words, request)
            : path_parse(words->arena, *words->next, MAY_HAVE_PARAM | MAY_HAVE_SHELL | MAY_BE_NAME,
                         &request->subject);
    while (problem == NULL && words->next < words->last)
        *APPEND(words->arena, request->arguments) = *++words->next;
    return problem;
}

static const struct problem *read_endpoint(struct operands *words, struct target *target)
{
    const struct problem *problem = target_parse(words->arena, *words->next, target);
    if (problem == NULL &&
        (target->kind == HOST_WILDCARD || target->port_low != target->port_high ||
         (target->kind == HOST_ADDRESS && target->prefix != ADDRESS_BITS)))
        return problem_new(words->arena, "pick one that the rule should cover",
                           "a request goes to one host and one port");
    target->has_port = true;
    return problem;
}

static const struct problem *read_connection(struct operands *words, struct request *request)
{
    const struct problem *problem = read_endpoint(words, &request->target);
    if (problem == NULL && strlen(request->target.path) > 1)
        return problem_new(words->arena, "`request METHOD URL` asks about a path",
                           "a connection has no path");
    request->protocol = request->target.scheme;
    if (problem != NULL || words->next == words->last)
        return problem;
    words->next++;
    for (uint32_t protocol = 1; protocol <= PROTOCOL_ECH; protocol <<= 1)
        if (protocol_name(protocol) != NULL &&
            strcasecmp(*words->next, protocol_name(protocol)) == 0) {
            request->protocol = protocol;
            return NULL;
        }
    return problem_new(words->arena, "there are tcp, tls, ech, http and udp",
                       "unknown protocol `%s`", *words->next);
}

static const struct problem *read_http(struct operands *words, struct request *request)
{
    const char *hint = "write `request GET https://NAME/PATH`";
    const struct problem *problem = method_parse(words->arena, *words->next, &request->subject);
    if (problem != NULL)
        return problem;
    if (words->next == words->last || strcmp(request->subject, "*") == 0)
        return problem_new(words->arena, hint, "a request has one method and a URL");
    words->next++;
    problem = read_endpoint(words, &request->target);
    if (problem == NULL && request->target.scheme == 0)
        return problem_new(words->arena, hint, "`%s` is not a URL", *words->next);
    if (problem != NULL)
        return problem;
    /* A client keeps the fragment to itself. */
    const char *path = request->target.path;
    request->target.path = *path == '\0' ? "/" : arena_copy(words->arena, path, strcspn(path, "#"));
    return NULL;
}

static const struct problem *read_port(struct operands *words, struct request *request)
{
    uint32_t port = 0;
    const struct problem *problem = port_parse(words->arena, *words->next, &port);
    request->target = (struct target){
        HOST_LOCALHOST, "", .port_low = port, .port_high = port, .has_port = true, .path = ""};
    return problem;
}

static const struct problem *read_variable(struct operands *words, struct request *request)
{
    request->subject = *words->next;
    return variable_name_check(words->arena, *words->next);
}

static const struct problem *read_secret(struct operands *words, struct request *request)
{
    const char *hint = "write `secret NAME for HOST`";
    const struct problem *problem = read_variable(words, request);
    if (problem != NULL)
        return problem;
    if (words->last - words->next < 2 || strcasecmp(*++words->next, "for") != 0)
        return problem_new(words->arena, hint, "a secret goes to a host");
    words->next++;
    problem = read_endpoint(words, &request->target);
    if (problem == NULL && (request->target.kind != HOST_NAME || strlen(request->target.path) > 1))
        return problem_new(words->arena, hint, "`%s` is not a host's name", *words->next);
    return problem;
}

static const struct problem *read_syscall(struct operands *words, struct request *request)
{
    if (**words->next == '@')
        return problem_new(words->arena, NULL, "a request names one system call, not a group");
    return syscall_name_parse(words->arena, *words->next, &request->subject);
}

static const struct {
    const char *keyword;
    const char *operands;
    const struct problem *(*read)(struct operands *words, struct request *request);
} forms[REQUEST_KINDS] = {
    [REQUEST_READ] = {"read", "PATH", read_path},
    [REQUEST_WRITE] = {"write", "PATH", read_path},
    [REQUEST_LOAD] = {"load", "PATH", read_path},
    [REQUEST_DEVICE] = {"device", "PATH", read_path},
    [REQUEST_SOCKET] = {"socket", "PATH", read_path},
    [REQUEST_RUN] = {"run", "COMMAND ARG...", read_command},
    [REQUEST_CONNECT] = {"connect", "HOST:PORT [PROTOCOL]", read_connection},
    [REQUEST_HTTP] = {"request", "METHOD URL", read_http},
    [REQUEST_LISTEN] = {"listen", "PORT", read_port},
    [REQUEST_ENV] = {"env", "NAME", read_variable},
    [REQUEST_SYSCALL] = {"syscall", "NAME", read_syscall},
    [REQUEST_SCRATCH] = {"scratch", "PATH", read_path},
    [REQUEST_KEEP] = {"keep", "PATH", read_path},
    [REQUEST_SECRET] = {"secret", "NAME for HOST", read_secret},
};

const char *request_keyword(enum request_kind kind)
{
    return forms[kind].keyword;
}

static const struct problem *read_operands(struct operands *words, struct request *request)
{
    const char *hint = arena_format(words->arena, "the form is `%s %s`",
                                    forms[request->kind].keyword, forms[request->kind].operands);
    if (words->next == words->last)
        return problem_new(words->arena, hint, "the request ends too early");
    words->next++;
    const struct problem *problem = forms[request->kind].read(words, request);
    if (problem == NULL && words->next < words->last)
        return problem_new(words->arena, hint, "unexpected `%s`", *++words->next);
    return problem;
}

const struct problem *request_parse(struct arena *arena, const char *const *words, size_t count,
                                    struct request *request, size_t *culprit)
{
    struct suggestion suggestion = {.typed = words[0]};
    *culprit = 0;
    for (enum request_kind kind = 0; kind < REQUEST_KINDS; kind++) {
        suggestion_offer(&suggestion, forms[kind].keyword);
        if (strcasecmp(words[0], forms[kind].keyword) != 0)
            continue;
        struct operands operands = {arena, words, words + count - 1};
        *request = (struct request){.kind = kind, .subject = ""};
        const struct problem *problem = read_operands(&operands, request);
        *culprit = (size_t)(operands.next - words);
        return problem;
    }
    if (strchr(words[0], ' ') != NULL)
        return problem_new(arena, "leave the quotes out",
                           "`%s` is one word, and a request has several", words[0]);
    return problem_new(
        arena,
        suggestion_hint(arena, &suggestion,
                        "there are read, write, scratch, keep, load, device, socket, "
                        "run, connect, request, secret, listen, env and syscall"),
        "unknown request `%s`", words[0]);
}

const char *request_spelling(struct arena *arena, const char *const *words, size_t count)
{
    struct buffer text = {.arena = arena};
    buffer_add(&text, lower_case(arena, words[0]));
    for (size_t i = 1; i < count; i++) {
        buffer_add(&text, " ");
        buffer_add(&text, word_spelling(arena, words[i]));
    }
    return buffer_text(&text);
}
