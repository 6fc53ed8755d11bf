/*
 * This file asks npm, pip, Cargo and Go where they download from, so each reads its own settings.
 * Those files can hold tokens, and stay outside. The tools inside get the URLs as variables.
 */
#include "compiler/tools/init/package_hosts.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/file_io.h"
#include "compiler/front/values/identifier.h"
#include "compiler/tools/init/setting_url.h"
#include "compiler/tools/init/user_tools.h"
#include "compiler/tools/learn/propose/format_word.h"

/* pip's default index keeps its files on a second host. */
static const char pip_question[] =
    "import json\n"
    "from pip._internal.commands import create_command\n"
    "from pip._internal.models.index import PyPI\n"
    "options, _ = create_command('install').parse_args([])\n"
    "urls = [options.index_url, *options.extra_index_urls]\n"
    "files = 'https://' + PyPI.file_storage_domain if any(PyPI.netloc in u for u in urls) else ''\n"
    "print(json.dumps({'index': urls[0], 'extra': ' '.join(urls[1:]), 'files': files}))\n";

struct granter {
    struct outline *outline;
    const char *tool;
    text_list targets; /* the hosts and ports that have a rule */
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/*
 * The tools report a value with any white space that the file had around it, and then ignore that.
 */
static const char *trimmed(struct arena *arena, const char *text, size_t length)
{
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    return arena_copy(arena, text, length);
}

/* Where the gate can read requests, it lets downloads through and nothing that could publish. */
static void add_rules(struct granter *granter, const struct setting_url *parsed, bool is_git)
{
    struct outline *outline = granter->outline;
    const char *target = target_format(outline->arena, &parsed->target);
    if (list_has(&granter->targets, target))
        return;
    *APPEND(outline->arena, granter->targets) = target;
    if (parsed->can_inspect) {
        outline_add(outline, "request GET %s/*%s", parsed->origin, parsed->option);
        outline_add(outline, "request HEAD %s/*", parsed->origin);
    } else {
        outline_add(outline, "connect %s%s upload 50MiB",
                    parsed->target.kind == HOST_NAME ? parsed->origin : target, parsed->option);
    }
    if (is_git && parsed->can_inspect && parsed->url != NULL)
        outline_add(
            outline, "request POST %s",
            format_rule_word(outline->arena,
                             arena_format(outline->arena, "%s%sgit-upload-pack", parsed->url,
                                          has_suffix(parsed->url, "/") ? "" : "/")));
}

/* Grants the URL's host. Returns the URL without its login, or NULL if it must not be copied. */
static const char *grant(struct granter *granter, const char *url, bool is_git)
{
    struct outline *outline = granter->outline;
    struct setting_url parsed;
    if (!setting_url_parse(outline->arena, url, &parsed)) {
        outline_note(outline, "One of %s's sources is no HTTP or HTTPS URL, and is left out.",
                     granter->tool);
        return NULL;
    }
    add_rules(granter, &parsed, is_git);
    if (parsed.url == NULL)
        outline_note(outline, "%s's URL for %s may hold a token, so it was not copied.",
                     granter->tool, parsed.origin);
    else if (parsed.has_login)
        outline_note(outline, "%s's login for %s was not copied. A `secret` rule can supply it.",
                     granter->tool, parsed.origin);
    return parsed.url;
}

static void set_variable(const struct granter *granter, const char *name, const char *value)
{
    struct outline *outline = granter->outline;
    if (strchr(value, '$') != NULL || strcmp(format_comment(outline->arena, value), value) != 0)
        outline_note(outline,
                     "%s's setting for %s has a `$` or is not plain ASCII, and was not copied.",
                     granter->tool, name);
    else if (*value != '\0')
        outline_add(outline, "setenv %s %s", name, word_quoted(outline->arena, value));
}

/*
 * Grants each URL of a list, and sets the variable to those that can be copied. If none can, the
 * tool must not turn to its public registry for what may be private names, so it gets a dead end.
 */
static void grant_list_as(struct granter *granter, const char *variable, const char *list,
                          const char *separators)
{
    struct arena *arena = granter->outline->arena;
    struct buffer value = {.arena = arena};
    for (const char *next = list; *next != '\0';) {
        const size_t length = strcspn(next, separators);
        const char *item = trimmed(arena, next, length);
        const bool is_keyword = strcmp(item, "direct") == 0 || strcmp(item, "off") == 0;
        if (*item != '\0')
            buffer_add(&value, is_keyword ? item
                                          : grant(granter, item, false) ?: "https://not-copied.invalid/");
        next += length;
        if (*next != '\0')
            buffer_add_bytes(&value, next++, 1);
    }
    set_variable(granter, variable, buffer_text(&value));
}

static void add_npm(struct granter *granter, json_t *answer)
{
    grant_list_as(granter, "npm_config_registry", text_at(answer, "registry"), "");
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(answer, key, value) {
        const bool is_scope = key[0] == '@' && has_suffix(key, ":registry");
        const char *url = is_scope ? grant(granter, json_string_value(value) ?: "", false) : NULL;
        if (url != NULL)
            outline_note(granter->outline, "The project's .npmrc needs the line `%s=%s`.", key,
                         url);
    }
    outline_add(granter->outline, "setenv npm_config_audit \"false\"");
}

static void add_pip(struct granter *granter, json_t *answer)
{
    grant_list_as(granter, "PIP_INDEX_URL", text_at(answer, "index"), "");
    grant_list_as(granter, "PIP_EXTRA_INDEX_URL", text_at(answer, "extra"), " ");
    if (*text_at(answer, "files") != '\0')
        grant(granter, text_at(answer, "files"), false);
}

static void add_go(struct granter *granter, json_t *answer)
{
    struct outline *outline = granter->outline;
    grant_list_as(granter, "GOPROXY", text_at(answer, "GOPROXY"), ",|");
    /* The value is `off`, or a name with an optional key after `+` and an optional URL. */
    const char *sums = text_at(answer, "GOSUMDB");
    sums = trimmed(outline->arena, sums, strlen(sums));
    const int length = (int)strcspn(sums, " ");
    const char *url = strchr(sums, ' ');
    if (url != NULL)
        url = grant(granter, url + 1, false);
    else if (length > 0 && strcmp(sums, "off") != 0)
        grant(granter, arena_format(outline->arena, "https://%.*s", (int)strcspn(sums, "+"), sums),
              false);
    set_variable(granter, "GOSUMDB",
                 arena_format(outline->arena, "%.*s%s%s", length, sums, url ? " " : "", url ?: ""));
    set_variable(granter, "GONOPROXY", text_at(answer, "GONOPROXY"));
    set_variable(granter, "GONOSUMDB", text_at(answer, "GONOSUMDB"));
}

/* Returns whether every URL could be copied as it is. */
static bool add_cargo_sources(struct granter *granter, json_t *table, const char *key)
{
    bool is_plain = true;
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(table, name, entry) {
        const char *url = text_at(entry, key);
        const bool is_sparse = has_prefix(url, "sparse+");
        url = is_sparse ? strchr(url, '+') + 1 : url;
        if (*url != '\0')
            is_plain &= strcmp(grant(granter, url, !is_sparse) ?: "", url) == 0;
    }
    return is_plain;
}

/*
 * No setting names Cargo's own registry, nor the host of any registry's files. Its cache does: a
 * directory called HOST-HASH holds the index's config.json.
 */
static void add_cargo_cache(struct granter *granter, const char *home)
{
    struct arena *arena = granter->outline->arena;
    const char *indexes = arena_format(arena, "%s/registry/index", home);
    struct dirent **entries = NULL;
    const int count = scandir(indexes, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *hash = strrchr(name, '-');
        json_t *index =
            json_load_file(arena_format(arena, "%s/%s/config.json", indexes, name), 0, NULL);
        const char *files = text_at(index, "dl");
        if (hash != NULL && *files != '\0') {
            const char *host = arena_format(arena, "%.*s:", (int)(hash - name), name);
            bool has_rule = false;
            FOR_EACH(target, granter->targets)
                has_rule |= has_prefix(*target, host);
            if (!has_rule)
                grant(granter, arena_format(arena, "https://%s%d", host, HTTPS_PORT), false);
            grant(granter, arena_copy(arena, files, strcspn(files, "{")), false);
        }
        json_decref(index);
        free(entries[i]);
    }
    free(entries);
}

/* Comments count too, since the whole file would be readable. */
static bool may_hold_login(const char *settings)
{
    static const char *const signs[] = {"@", "token", "secret", "pass", "key", "auth", "env"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(settings, signs[i]) != NULL)
            return true;
    return false;
}

/* No variable can replace a source, so a file that does must be shown, if it has no credential. */
static void add_cargo(struct granter *granter, json_t *answer)
{
    struct outline *outline = granter->outline;
    const char *usual = arena_format(outline->arena, "%s/.cargo", outline->home);
    const char *home = variable_value("CARGO_HOME") ?: usual;
    const size_t lines = outline->lines.count;
    json_t *sources = json_object_get(answer, "source");
    json_t *registries = json_object_get(answer, "registries");
    bool is_plain = add_cargo_sources(granter, sources, "registry");
    is_plain &= add_cargo_sources(granter, registries, "index");
    add_cargo_cache(granter, home);
    if (outline->lines.count == lines)
        outline_note(outline, "Cargo's hosts are unknown until it has downloaded a crate outside.");
    if (sources == NULL && registries == NULL)
        return;

    struct file file;
    const char *settings = arena_format(outline->arena, "%s/config.toml", usual);
    if (is_plain && strcmp(home, usual) == 0 &&
        file_read(outline->arena, settings, 1 << 20, &file) == NULL && !may_hold_login(file.bytes))
        outline_add_path(outline, "read", settings);
    else
        outline_note(outline, "Cargo's settings stay outside, since they may hold a credential. "
                              "Copy its registries to the project's .cargo/config.toml.");
}

static const struct manager {
    enum language language;
    const char *tool;
    void (*add)(struct granter *granter, json_t *answer);
    const char *variable;
    const char *command[9];
} managers[] = {
    {LANGUAGE_PYTHON, "pip", add_pip, NULL, {"python3", "-E", "-c", pip_question}},
    {LANGUAGE_NODE,
     "npm",
     add_npm,
     "npm_config_update_notifier=false",
     {"npm", "config", "list", "--json"}},
    /* The variable lets a stable Cargo run `config get`. */
    {LANGUAGE_RUST,
     "Cargo",
     add_cargo,
     "RUSTC_BOOTSTRAP=1",
     {"cargo", "-Zunstable-options", "config", "get", "--format", "json"}},
    {LANGUAGE_GO,
     "Go",
     add_go,
     "GOTOOLCHAIN=local",
     {"go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOPROXY", "GONOSUMDB"}},
};

void package_hosts_add(struct outline *outline)
{
    struct granter granter = {.outline = outline};
    for (const struct manager *row = managers; row < managers + COUNT_OF(managers); row++) {
        if (!(outline->registries & row->language))
            continue;
        granter.tool = row->tool;
        json_t *answer = user_tool_ask(outline, row->variable, row->command);
        if (json_is_object(answer))
            row->add(&granter, answer);
        else
            outline_note(outline, "%s is missing or cannot read its settings, so it gets no host.",
                         row->tool);
        json_decref(answer);
    }
}
