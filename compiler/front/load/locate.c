/* This file finds the standard module or the file name that the word after `use` stands for. */
#include "compiler/front/load/locate.h"

#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "compiler/front/load/standard_library.h"

size_t directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? 0 : (size_t)(slash - path) + 1;
}

static const struct problem *find_module(struct arena *arena, const char *name,
                                         struct source *source)
{
    struct suggestion suggestion = {.typed = name};
    struct buffer known = {.arena = arena};
    for (const struct module *module = library; module->name != NULL; module++) {
        if (strcasecmp(module->name, name) == 0) {
            *source = (struct source){.path = module->name,
                                      .name = module->name,
                                      .text = module->text,
                                      .size = strlen(module->text),
                                      .built_in = true};
            return NULL;
        }
        suggestion_offer(&suggestion, module->name);
        buffer_add(&known, module == library ? "there are " : ", ");
        buffer_add(&known, module->name);
    }
    return problem_new(arena, suggestion_hint(arena, &suggestion, buffer_text(&known)),
                       "the standard library has no module `%s`", name);
}

static bool names_module(const char *name)
{
    return strncasecmp(name, "std/", strlen("std/")) == 0 && !has_suffix(name, ".ambit");
}

/* Joins by spelling alone, so that the name in the bundle does not depend on the host. */
static const struct problem *name_file(struct arena *arena, const char *top, const char *from,
                                       const char *written, struct source *source)
{
    if (written[0] == '\0' || strchr("/~$", written[0]) != NULL)
        return problem_new(arena, "the same sources must give the same bundle on any host",
                           "`use` takes a path that is relative to this file");

    const char *directory = arena_copy(arena, from, directory_length(from));
    for (; has_prefix(written, "./") || has_prefix(written, "../");
         written = strchr(written, '/') + 1) {
        if (written[1] == '/')
            continue;
        char *parent = arena_copy(arena, directory, strlen(directory) - (*directory != '\0'));
        const bool outside =
            *parent == '\0' || strcmp(parent + directory_length(parent), "..") == 0;
        parent[directory_length(parent)] = '\0';
        directory = outside ? arena_format(arena, "%s../", directory) : parent;
    }
    const char *framed = arena_format(arena, "/%s/", written);
    if (strstr(framed, "/../") != NULL || strstr(framed, "/./") != NULL ||
        strstr(framed, "//") != NULL)
        return problem_new(arena, "write the direct path; `../` may only start it",
                           "this path has a `..`, a `.` or an empty component");

    source->name = arena_format(arena, "%s%s", directory, written);
    source->path = arena_format(arena, "%s%s", top, source->name);
    if (names_module(source->name))
        return problem_new(arena, "give the file a name that ends in `.ambit`",
                           "the file `%s` would pass for a standard module", source->name);
    return NULL;
}

const struct problem *locate_source(struct arena *arena, const char *top, const char *from,
                                    const char *written, struct source *source)
{
    return names_module(written) ? find_module(arena, written, source)
                                 : name_file(arena, top, from, written, source);
}

const char *locate_hint(struct arena *arena, const char *written)
{
    struct suggestion suggestion = {.typed = arena_format(arena, "std/%s", written)};
    for (const struct module *module = library; module->name != NULL; module++)
        suggestion_offer(&suggestion, module->name);
    return suggestion_hint(arena, &suggestion, "the path is relative to this file");
}
