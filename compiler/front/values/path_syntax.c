/* This file parses paths and command names, and refuses those that have no single meaning. */
#include "compiler/front/values/path_syntax.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "compiler/base/text.h"

size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)text[0]) ? 0 : length;
}

size_t reference_length(struct arena *arena, const char *text, const char **name)
{
    if (text[0] != '$')
        return 0;
    const size_t start = text[1] == '{' ? 2 : 1;
    const size_t length = identifier_length(text + start);
    if (length == 0 || (start == 2 && text[start + length] != '}'))
        return 0;
    *name = arena_copy(arena, text + start, length);
    return start + length + (start - 1);
}

static const struct problem *read_root(const char **text, unsigned features, struct buffer *path)
{
    struct arena *arena = path->arena;
    const char *typed = *text;
    const char *name = NULL;
    const size_t length = typed[0] == '~' ? 1 : reference_length(arena, typed, &name);
    if (length == 0 && typed[0] != '/')
        return problem_new(arena,
                           "start it with `/`, `~` or a parameter; `param workspace default cwd` "
                           "makes `$workspace` the current directory",
                           "`%s` is not an absolute path", typed);
    if (typed[length] != '/' && typed[length] != '\0')
        return problem_new(arena, "`~` is the launching user's home, and `$NAME` a whole directory",
                           "a `/` must follow `%.*s`", (int)length, typed);
    if (name != NULL && !(features & MAY_HAVE_PARAM))
        return problem_new(arena, "start the path with `/` or `~`",
                           "a parameter cannot be used here");

    buffer_add(path, name != NULL ? arena_format(arena, "$%s", name) : length > 0 ? "~" : "");
    *text += length;
    return NULL;
}

static const struct problem *check_component(struct arena *arena, const char *component,
                                             unsigned features)
{
    if (strcmp(component, "..") == 0)
        return problem_new(arena, "write the path that it leads to",
                           "`..` is not allowed in a path");
    if (strlen(component) > NAME_MAX)
        return problem_new(arena, NULL, "a file's name has at most %d bytes", NAME_MAX);
    if (strchr(component, '\t') != NULL)
        return problem_new(arena, NULL, "a path cannot hold a tab");
    for (const char *dollar = component; (dollar = strchr(dollar, '$')) != NULL; dollar++)
        if (dollar[1] == '{' || identifier_length(dollar + 1) > 0)
            return problem_new(arena, "declare a parameter for the whole directory",
                               "a parameter may only start a path");
    if (!(features & MAY_HAVE_SHELL) && strpbrk(component, "?[{") != NULL)
        return problem_new(arena, "put the path in double quotes if that character is in the name",
                           "`%c` is no wildcard here: only `*` is", *strpbrk(component, "?[{"));
    return NULL;
}

static const struct problem *check_wildcards(struct arena *arena, const char *path,
                                             unsigned features)
{
    const char *star = strchr(path, '*');
    if (star != NULL && !(features & MAY_HAVE_STAR))
        return problem_new(arena, "name the path in full", "a wildcard cannot be used here");
    if (has_suffix(path, "/**"))
        return problem_new(arena, "name the directory: a rule covers everything beneath it",
                           "a path cannot end in `**`");
    if (star != NULL && has_prefix(star - 1, "/**/")) {
        if (!(features & MAY_HAVE_DOUBLE_STAR))
            return problem_new(arena, "name the directory: a rule covers everything beneath it",
                               "only `hide` and `protect` take `**`");
        star = strchr(star + 2, '*');
    }
    if (star != NULL && strpbrk(star + 1, "*/") != NULL)
        return problem_new(arena, "`hide` and `protect` may also have one `/**/`",
                           "a path may have one `*`, in its last component");
    return NULL;
}

static const struct problem *check_name(struct arena *arena, const char *name, unsigned features)
{
    if (strchr(name, '*') != NULL)
        return problem_new(arena, "write a path such as /usr/bin/python3*, or `run any`",
                           "a command's name cannot have a wildcard");
    if (strchr(name, ' ') != NULL)
        return problem_new(arena, "name the program alone; `guard` limits its arguments",
                           "the command `%s` has a space in its name", name);
    return check_component(arena, name, features | MAY_HAVE_SHELL);
}

const struct problem *path_parse(struct arena *arena, const char *text, unsigned features,
                                 const char **path)
{
    if (*text == '\0')
        return problem_new(arena, NULL, "the path is empty");
    *path = text;
    if ((features & MAY_BE_NAME) && strchr(text, '/') == NULL && strchr("~$", text[0]) == NULL &&
        strcmp(text, ".") != 0)
        return check_name(arena, text, features);

    struct buffer normal = {.arena = arena};
    const struct problem *problem = read_root(&text, features, &normal);
    size_t depth = 0;
    for (text += strspn(text, "/"); problem == NULL && *text != '\0'; text += strspn(text, "/")) {
        const char *component = arena_copy(arena, text, strcspn(text, "/"));
        text += strlen(component);
        if (strcmp(component, ".") == 0)
            continue;
        if (++depth > MAX_PATH_DEPTH)
            return problem_new(arena, NULL, "a path has at most %d components", MAX_PATH_DEPTH);
        problem = check_component(arena, component, features);
        buffer_add(&normal, "/");
        buffer_add(&normal, component);
    }
    *path = normal.bytes.count == 0 ? "/" : buffer_text(&normal);
    return problem != NULL ? problem : check_wildcards(arena, *path, features);
}

size_t path_parent_length(const char *path, size_t length)
{
    const char *slash = length > 1 ? memrchr(path, '/', length) : NULL;
    if (slash == NULL)
        return 0;
    return slash == path ? 1 : (size_t)(slash - path);
}

const char *path_last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

bool name_suggests_file(const char *name)
{
    static const char *const endings[] = {
        "rc",    "config", "_history", "profile", ".env", ".txt",    ".md",  ".json", ".jsonl",
        ".yaml", ".yml",   ".toml",    ".ini",    ".cfg", ".conf",   ".xml", ".csv",  ".lock",
        ".py",   ".js",    ".ts",      ".c",      ".h",   ".go",     ".rs",  ".java", ".sh",
        ".html", ".css",   ".ipynb",   ".sql",    ".db",  ".sqlite",
    };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        /* The endings without a dot are those of dotfiles such as .bashrc, but not of .config. */
        const bool fits = endings[i][0] == '.' || (name[0] == '.' && strcmp(name, ".config") != 0);
        const bool is_all = strcmp(name, endings[i]) == 0; /* as in ~/.java, which is a directory */
        if (fits && has_suffix(name, endings[i]) && (!is_all || strcmp(name, ".env") == 0))
            return true;
    }
    return false;
}
