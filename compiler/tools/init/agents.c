/* This file holds all that Ambit knows of particular agents. `make test-agents` checks it. */
#include "compiler/tools/init/agents.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/base/file_io.h"
#include "compiler/tools/init/setting_url.h"
#include "compiler/tools/init/user_tools.h"
#include "compiler/tools/learn/propose/format_word.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/plan/git/user_settings.h"

enum {
    MOST_CALLS = 6,
    MOST_KEYS = 4,
    LARGEST_SETTINGS = 1 << 20
};

struct api {
    const char *host;
    const char *base_variable; /* moves the API to another URL, such as a company's gateway */
    struct {
        const char *method;
        const char *path;
    } calls[MOST_CALLS];
};

static const struct api anthropic = {
    "api.anthropic.com", "ANTHROPIC_BASE_URL", {{"POST", "/v1/messages*"}, {"GET", "/v1/models*"}}};
static const struct api openai = {
    "api.openai.com",
    "OPENAI_BASE_URL",
    {{"POST", "/v1/responses*"}, {"WEBSOCKET", "/v1/responses"}, {"GET", "/v1/models*"}}};
static const struct api google = {
    "generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", {{"POST", "/v1beta/models/*"}}};

struct agent {
    const char *name;
    const char *command;
    const char *probes;   /* what it starts in order to look at the system, each time */
    bool uses_npm;        /* it downloads packages for itself */
    const char *settings; /* rules, as are the next two */
    const char *with_key; /* or NULL */
    const char *with_login;
    const char *how_to_log_in;
    const char *setup; /* a script that writes its first settings, or NULL */
    struct key {
        const char *variable;
        const struct api *api;
    } keys[MOST_KEYS];
};

static const struct agent agents[] = {
    {
        .name = "claude-code",
        .command = "claude",
        .probes = "gsettings",
        .settings =
            "setenv CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC \"1\"\n"
            "setenv CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL \"1\"\n"
            "setenv SHELL \"/bin/bash\"\n"
            "deny run xdg-mime because \"it would register a URL handler, which no browser sees\"",
        .with_key =
            "request GET https://api.anthropic.com/api/* because \"the account's settings\"\n"
            "request HEAD https://api.anthropic.com/api/hello\n"
            "request GET https://platform.claude.com/v1/oauth/hello",
        .with_login = "request * https://api.anthropic.com/*, https://platform.claude.com/*",
        .how_to_log_in = "claude auth login",
        .keys = {{"ANTHROPIC_API_KEY", &anthropic},
                 {"ANTHROPIC_AUTH_TOKEN", &anthropic},
                 {"CLAUDE_CODE_OAUTH_TOKEN", &anthropic}},
    },
    {
        .name = "codex",
        .command = "codex",
        .probes = "bwrap, getopt, lsb_release",
        .settings =
            "request GET https://raw.githubusercontent.com/openai/codex/* because \"its news\"\n"
            "request GET https://raw.githubusercontent.com/* ask\n"
            "# Codex's own sandbox cannot start inside this one. `ambit init` turned it off in the "
            "kept\n"
            "# settings. In another checkout, pass `--sandbox danger-full-access`.",
        .with_key = "deny connect chatgpt.com because \"only a subscription needs it\"",
        .with_login = "connect auth.openai.com, chatgpt.com\n"
                      "listen 1455 because \"the browser returns here from the login\"",
        .how_to_log_in = "codex login",
        /* The key that it stores is the stand-in. */
        .setup = "mkdir -p ~/.codex\n"
                 "[ -e ~/.codex/config.toml ] || cat > ~/.codex/config.toml << END\n"
                 "sandbox_mode = \"danger-full-access\"\n"
                 "check_for_update_on_startup = false\n"
                 "analytics.enabled = false\n"
                 "features.plugins = false\n"
                 "END\n"
                 "key=${OPENAI_API_KEY:-$CODEX_API_KEY}\n"
                 "[ -z \"$key\" ] || echo \"$key\" | codex login --with-api-key 2> /dev/null",
        .keys = {{"OPENAI_API_KEY", &openai}, {"CODEX_API_KEY", &openai}},
    },
    {
        .name = "gemini",
        .command = "gemini",
        .probes = "clinfo, lspci, xdpyinfo",
        .settings =
            "setenv GEMINI_SANDBOX \"false\" because \"its own sandbox cannot start here\"\n"
            "setenv METADATA_SERVER_DETECTION \"none\"\n"
            "setenv GIT_CONFIG_GLOBAL \"" GIT_SETTINGS_FILE
            "\" because \"it skips /etc/gitconfig\"",
        .with_login = "request POST https://oauth2.googleapis.com/token*, "
                      "https://cloudcode-pa.googleapis.com/*\n"
                      "request GET https://www.googleapis.com/oauth2/*, "
                      "https://cloudcode-pa.googleapis.com/*\n"
                      "setenv NO_BROWSER \"true\"\n"
                      "env GOOGLE_CLOUD_PROJECT",
        .how_to_log_in = "gemini",
        .setup = "mkdir -p ~/.gemini\n"
                 "[ -e ~/.gemini/settings.json ] || cat > ~/.gemini/settings.json << END\n"
                 "{\"general\": {\"enableAutoUpdate\": false, \"enableAutoUpdateNotification\": "
                 "false},\n"
                 " \"privacy\": {\"usageStatisticsEnabled\": false}}\n"
                 "END",
        .keys = {{"GEMINI_API_KEY", &google}},
    },
    {
        .name = "opencode",
        .command = "opencode",
        .uses_npm = true,
        .settings = "request GET https://models.opencode.ai/* because \"its list of models\"\n"
                    "setenv OPENCODE_DISABLE_AUTOUPDATE \"true\"",
        .with_login = "request * https://opencode.ai/*, https://auth.openai.com/*, "
                      "https://chatgpt.com/*\n"
                      "listen 1455 because \"the browser returns here from the login\"",
        .how_to_log_in = "opencode auth login",
        .keys = {{"ANTHROPIC_API_KEY", &anthropic},
                 {"OPENAI_API_KEY", &openai},
                 {"GOOGLE_GENERATIVE_AI_API_KEY", &google}},
    },
};

const struct agent *agent_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        if (strcasecmp(name, agents[i].name) == 0 || strcasecmp(name, agents[i].command) == 0)
            return &agents[i];
    return NULL;
}

const char *agent_names(struct arena *arena)
{
    struct buffer names = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        buffer_add(&names, i == 0 ? "" : i + 1 < COUNT_OF(agents) ? ", " : " or ");
        buffer_add(&names, agents[i].name);
    }
    return buffer_text(&names);
}

/*
 * A project's settings outrank the user's, so only a flag overrules them. A needless one is
 * harmless.
 */
static bool project_mentions_claude_sandbox(struct arena *arena)
{
    static const char *const files[] = {".claude/settings.json", ".claude/settings.local.json"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct file file;
        if (file_read(arena, files[i], LARGEST_SETTINGS, &file) == NULL &&
            strstr(file.bytes, "\"sandbox\"") != NULL)
            return true;
    }
    return false;
}

const char *agent_command_line(struct arena *arena, const struct agent *agent)
{
    if (strcmp(agent->command, "claude") == 0 && project_mentions_claude_sandbox(arena))
        return "claude --settings '{\"sandbox\": {\"enabled\": false}}'";
    return agent->command;
}

static bool is_node_script(const char *path)
{
    char head[128] = "";
    CLOSING const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, head, sizeof(head) - 1) < 0)
        return false;
    head[strcspn(head, "\n")] = '\0';
    return has_prefix(head, "#!") && strstr(head, "node") != NULL;
}

const char *agent_add_command(struct outline *outline, const struct agent *agent)
{
    struct arena *arena = outline->arena;
    const char *directory = user_directory_of(arena, agent->command);
    if (directory == NULL)
        return arena_format(arena, "`%s` is not on your PATH; install it first", agent->command);
    if (outline_path(outline, directory) == NULL)
        return arena_format(arena, "no rule can name %s, where `%s` is; install it elsewhere",
                            directory, agent->command);
    if (is_node_script(arena_format(arena, "%s/%s", directory, agent->command))) {
        outline_add(outline, "use std/node");
        *APPEND(arena, outline->commands) = "node";
    }
    outline_add(outline, "run %s", agent->command);
    if (agent->probes != NULL)
        outline_add(outline, "run %s optional", agent->probes);
    if (agent->uses_npm && user_directory_of(arena, "npm") != NULL)
        outline->registries |= LANGUAGE_NODE;
    *APPEND(arena, outline->commands) = agent->command;
    return NULL;
}

bool agent_set_up(struct arena *arena, const struct agent *agent, const char *policy)
{
    if (agent->setup == NULL)
        return true;
    const char *path = policy[0] == '-' ? arena_format(arena, "./%s", policy) : policy;
    const char *const words[] = {"ambit", "run", path,         "--quiet", "--",
                                 "sh",    "-ec", agent->setup, NULL};
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    pid_t child = 0;
    int status = 0;
    return posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *const *)words, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

/* A key that was made for a gateway must not be sent to the vendor, nor the other way round. */
static const char *add_key(struct outline *outline, const struct key *key)
{
    struct arena *arena = outline->arena;
    const struct api *api = key->api;
    const char *base = variable_value(api->base_variable);
    if (base == NULL) {
        for (size_t i = 0; i < MOST_CALLS && api->calls[i].method != NULL; i++)
            outline_add(outline, "request %s https://%s%s", api->calls[i].method, api->host,
                        api->calls[i].path);
        outline_add(outline, "secret %s for %s", key->variable, api->host);
        return NULL;
    }
    struct setting_url gateway;
    if (!setting_url_parse(arena, base, &gateway) || !gateway.can_inspect || gateway.url == NULL ||
        gateway.has_login)
        return arena_format(arena,
                            "$%s must be an HTTPS URL with a host name and no login or token, or "
                            "Ambit cannot keep the key from the agent; change it or unset it",
                            api->base_variable);
    outline_add(outline, "request * %s/*%s", gateway.origin, gateway.option);
    outline_add(outline, "setenv %s %s", api->base_variable, format_rule_word(arena, gateway.url));
    outline_add(outline, "secret %s for %s", key->variable, target_format(arena, &gateway.target));
    return NULL;
}

const char *agent_add_model(struct outline *outline, const struct agent *agent, bool login)
{
    bool has_key = false;
    for (const struct key *key = agent->keys; !login && key->variable != NULL; key++) {
        if (variable_value(key->variable) == NULL)
            continue;
        const char *fault = add_key(outline, key);
        if (fault != NULL)
            return fault;
        has_key = true;
    }
    if (!has_key)
        outline_note(
            outline, "Log in once inside, with `%s`.%s", agent->how_to_log_in,
            login ? ""
                  : arena_format(outline->arena,
                                 " For a key, set %s, delete this policy and run init again.",
                                 agent->keys[0].variable));
    if (!has_key || agent->with_key != NULL)
        outline_add(outline, "%s", has_key ? agent->with_key : agent->with_login);
    if (!has_key)
        outline_add(outline,
                    "setenv BROWSER \"true\" because \"you open the login's URL outside\"");
    outline_add(outline, "%s", agent->settings);
    return NULL;
}
