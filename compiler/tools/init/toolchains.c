/*
 * This file recognises a project's languages, and the installations of their tools. Only the names
 * of the project's files are looked at, so none of their text enters the policy.
 */
#include "compiler/tools/init/toolchains.h"

#include <string.h>

#include "compiler/base/file_io.h"
#include "compiler/tools/init/user_tools.h"
#include "enforcer/lib/base/system.h"

/* Lists are separated by spaces. Of two rows for one language, the first that fits is taken. */
static const struct toolchain {
    enum language language;
    const char *marks; /* patterns for the project's files */
    const char *module;
    const char *commands; /* the module's; the first must be installed */
    const char *extras;   /* other commands, which get a `run` rule if they are installed */
} toolchains[] = {
    {LANGUAGE_PYTHON, "pyproject.toml setup.py requirements*.txt *.py", "python", "python3 python",
     "pip pip3 pytest uv poetry"},
    {LANGUAGE_NODE, "package.json", "node", "node npm npx", "pnpm yarn"},
    {LANGUAGE_RUST, "Cargo.toml", "rust", "rustc cargo rustdoc", ""},
    {LANGUAGE_GO, "go.mod", "go", "go gofmt", ""},
    {LANGUAGE_JAVA, "pom.xml build.gradle build.gradle.kts", "java", "java javac", ""},
    {LANGUAGE_C, "configure configure.ac", "autotools", "cc make autoconf", ""},
    {LANGUAGE_C,
     "CMakeLists.txt meson.build Makefile GNUmakefile *.c *.cc *.cpp src/*.c src/*.cc src/*.cpp "
     "Cargo.toml go.mod setup.py binding.gyp",
     "c", "cc make cmake", "meson"},
};

/* What lies above the `bin` of a toolchain that has a directory to itself. */
static const char prefix_marks[] = "pyvenv.cfg conda-meta lib/python3*/os.py lib/node_modules/npm "
                                   "lib/rustlib pkg/tool lib/modules Cellar";

/* Settings in such a directory that can hold a registry's token. */
static const char *const private_settings[] = {"etc/npmrc", "pip.conf", ".condarc"};

static text_list words_of(struct arena *arena, const char *text)
{
    text_list words = {0};
    char *rest = arena_format(arena, "%s", text);
    while (rest != NULL && *rest != '\0')
        *APPEND(arena, words) = strsep(&rest, " ");
    return words;
}

static void add_toolchain(struct outline *outline, const struct toolchain *toolchain)
{
    struct arena *arena = outline->arena;
    const text_list commands = words_of(arena, toolchain->commands);
    const char *main_command =
        arena_copy(arena, toolchain->commands, strcspn(toolchain->commands, " "));
    if (user_directory_of(arena, main_command) == NULL) {
        outline_note(outline, "If the project needs `%s`, install it and add `use std/%s`.",
                     main_command, toolchain->module);
        return;
    }
    outline->languages |= toolchain->language;
    outline->registries |= toolchain->language;
    outline_add(outline, "use std/%s", toolchain->module);
    FOR_EACH(command, commands)
        *APPEND(arena, outline->commands) = *command;

    struct buffer installed = {.arena = arena};
    const text_list extras = words_of(arena, toolchain->extras);
    FOR_EACH(extra, extras) {
        if (user_directory_of(arena, *extra) == NULL)
            continue;
        *APPEND(arena, outline->commands) = *extra;
        buffer_add(&installed, installed.bytes.count == 0 ? "" : ", ");
        buffer_add(&installed, *extra);
    }
    if (installed.bytes.count > 0)
        outline_add(outline, "run %s optional", buffer_text(&installed));
}

void toolchains_add_modules(struct outline *outline)
{
    for (const struct toolchain *row = toolchains; row < toolchains + COUNT_OF(toolchains); row++)
        if (!(outline->languages & row->language) && directory_has(outline->arena, ".", row->marks))
            add_toolchain(outline, row);
}

static const char *parent(struct arena *arena, const char *path)
{
    const size_t length = (size_t)(strrchr(path, '/') - path);
    return length == 0 ? "/" : arena_copy(arena, path, length);
}

static bool is_default_directory(const char *directory)
{
    return strcmp(directory, "/usr/local/bin") == 0 || strcmp(directory, "/usr/bin") == 0 ||
           strcmp(directory, "/bin") == 0;
}

/* Some directories look like a toolchain's but hold much else, the user's secrets included. */
static bool is_shared(const struct outline *outline, const char *tree)
{
    return path_within(outline->home, tree) || path_within("/usr/local", tree) ||
           strcmp(tree, arena_format(outline->arena, "%s/.local", outline->home)) == 0;
}

struct finder {
    struct outline *outline;
    text_list trees; /* those that may run so far */
};

static void add_tree(struct finder *finder, const char *tree)
{
    struct outline *outline = finder->outline;
    FOR_EACH(known, finder->trees)
        if (path_within(tree, *known))
            return;
    if (is_shared(outline, tree))
        return;
    *APPEND(outline->arena, finder->trees) = tree;
    outline_add_path(outline, "run", tree);
    for (size_t i = 0; i < COUNT_OF(private_settings); i++)
        outline_add_path(outline, "hide",
                         arena_format(outline->arena, "%s/%s", tree, private_settings[i]));
}

/* Adds the installation that this directory of commands is a part of, if it is one's. */
static void add_prefix(struct finder *finder, const char *directory)
{
    struct arena *arena = finder->outline->arena;
    const char *prefix = parent(arena, directory);
    if (has_suffix(directory, "/bin") && directory_has(arena, prefix, prefix_marks))
        add_tree(finder, prefix);
    /* A virtual environment's interpreter is a link to the installation that it was made from. */
    const char *python = real_path(arena, arena_format(arena, "%s/python3", directory));
    if (python != NULL && directory_has(arena, prefix, "pyvenv.cfg") &&
        directory_has(arena, parent(arena, parent(arena, python)), "lib/python3*/os.py"))
        add_tree(finder, parent(arena, parent(arena, python)));
}

/* npm keeps a global package's dependencies inside it. Other layouts keep them beside it. */
static void add_node_package(struct finder *finder, const char *file)
{
    static const char modules[] = "/node_modules/";
    const char *start = strstr(file, modules);
    if (start == NULL)
        return;
    const char *end = start + strlen(modules) - 1;
    if (has_suffix(arena_copy(finder->outline->arena, file, (size_t)(start - file)), "/lib")) {
        end = strchrnul(end + 1, '/');
        if (start[strlen(modules)] == '@' && *end != '\0')
            end = strchrnul(end + 1, '/');
    }
    add_tree(finder, arena_copy(finder->outline->arena, file, (size_t)(end - file)));
}

static bool is_rustup_proxy(struct arena *arena, const char *directory, const char *file)
{
    struct stat own;
    struct stat rustup;
    return stat(file, &own) == 0 &&
           stat(arena_format(arena, "%s/rustup", directory), &rustup) == 0 &&
           same_file(&own, &rustup);
}

static void add_rustup(struct finder *finder, const char *directory)
{
    struct outline *outline = finder->outline;
    struct arena *arena = outline->arena;
    const char *chosen = variable_value("RUSTUP_HOME");
    const char *home = chosen != NULL ? real_path(arena, chosen) : NULL;
    const char *word = home != NULL ? outline_path(outline, home) : NULL;
    if (word != NULL)
        outline_add(outline, "setenv RUSTUP_HOME %s", word);
    else
        home = arena_format(arena, "%s/.rustup", outline->home);
    if (!is_default_directory(directory))
        add_tree(finder, directory);
    add_tree(finder, arena_format(arena, "%s/toolchains", home));
    outline_add_path(outline, "read", arena_format(arena, "%s/settings.toml", home));
    outline_add(outline, "env RUSTUP_TOOLCHAIN");
}

static void add_installation(struct finder *finder, const char *directory, const char *name)
{
    struct outline *outline = finder->outline;
    struct arena *arena = outline->arena;
    const char *file = real_path(arena, arena_format(arena, "%s/%s", directory, name));
    if (file == NULL)
        return;
    if (is_rustup_proxy(arena, directory, file)) {
        add_rustup(finder, directory);
    } else if (has_suffix(directory, "/shims") &&
               directory_has(arena, parent(arena, directory), "versions")) {
        add_tree(finder, parent(arena, directory));
        outline_add(outline, "env PYENV_VERSION");
    } else if (!is_default_directory(directory) || !path_within(file, "/usr/lib")) {
        add_prefix(finder, directory);
        add_prefix(finder, parent(arena, file));
    }
    if (strcmp(name, "npm") != 0 && strcmp(name, "npx") != 0) /* std/node has what they need */
        add_node_package(finder, file);
}

/* `pip install --user` puts a command in ~/.local/bin, and its modules here. */
static void add_user_site(struct outline *outline, const text_list *selected)
{
    const char *local = arena_format(outline->arena, "%s/.local", outline->home);
    if ((outline->languages & LANGUAGE_PYTHON) &&
        list_has(selected, arena_format(outline->arena, "%s/bin", local)) &&
        directory_has(outline->arena, local, "lib/python3*"))
        outline_add(outline, "load ~/.local/lib/python3*");
}

/* A default directory is listed only if the user has it before one of the others. */
static void add_search_path(struct outline *outline, const text_list *selected)
{
    struct buffer list = {.arena = outline->arena};
    const char *words = NULL;
    bool is_writable = false;
    const text_list directories = user_search_path(outline->arena);
    FOR_EACH(directory, directories) {
        const bool is_default = is_default_directory(*directory);
        const char *word =
            is_default || list_has(selected, *directory) ? outline_path(outline, *directory) : NULL;
        if (word == NULL)
            continue;
        buffer_add(&list, list.bytes.count == 0 ? "" : ", ");
        buffer_add(&list, word);
        words = is_default ? words : buffer_text(&list);
        is_writable |= path_within(*directory, outline->workspace);
    }
    if (words != NULL)
        outline_add(outline, "path %s%s", words,
                    is_writable ? " because \"the project installs commands of its own\"" : "");
}

void toolchains_add_installations(struct outline *outline)
{
    struct finder finder = {.outline = outline};
    text_list selected = {0};
    *APPEND(outline->arena, finder.trees) = outline->workspace;
    FOR_EACH(name, outline->commands) {
        const char *directory = user_directory_of(outline->arena, *name);
        if (directory == NULL)
            continue;
        *APPEND(outline->arena, selected) = directory;
        add_installation(&finder, directory, *name);
    }
    if (outline->languages & LANGUAGE_PYTHON)
        add_prefix(&finder, arena_format(outline->arena, "%s/.venv/bin", outline->workspace));
    add_user_site(outline, &selected);
    add_search_path(outline, &selected);
}
