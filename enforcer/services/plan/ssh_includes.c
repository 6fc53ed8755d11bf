/*
 * This file finds the files that ssh's configuration includes, and adds copies of them to the view.
 * The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/ssh_includes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

enum {
    MOST_FILES = 256,
    LARGEST_FILE = 64 << 10
};

struct copier {
    const struct view *view;
    const char *base; /* where a relative `Include` starts */
    LIST(const char *) seen;
    grant_list copies;
};

static void visit(struct copier *copier, const char *path, bool is_checked);

static void on_match(void *copier, const struct wildcard_match *match)
{
    if (match->rest == NULL)
        visit(copier, match->path, true);
}

/* ssh passes over such a directory too. */
static void on_unreadable(void *copier, const struct wildcard *wildcard, const char *path)
{
    (void)copier;
    (void)wildcard;
    (void)path;
}

/* A `*` is understood in the last component, which is where distributions use it. */
static void include(struct copier *copier, const char *word)
{
    const bool from_home = strncmp(word, "~/", 2) == 0;
    const char *start = from_home ? copier->view->roots.home.path : copier->base;
    word += from_home ? 2 : 0;
    FREEING char *const located = word[0] == '/' ? roots_locate(&copier->view->roots, word) : NULL;
    const char *path = located != NULL ? pool_text(located) : pool_join(start, word, strlen(word));
    const char *name = strrchr(path, '/') + 1;
    if (strchr(name, '*') == NULL) {
        visit(copier, path, true);
        return;
    }
    const struct resolved_path directory = walk(NULL, parent_of(path));
    if (S_ISDIR(directory.mode))
        wildcard_find(&(struct wildcard){.root = directory.path, .pattern = name}, 1,
                      &(struct wildcard_search){on_match, on_unreadable, NULL, copier, NULL, NULL});
}

static void follow_includes(struct copier *copier, char *text)
{
    static const char separators[] = " \t\r=\"";
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        char *rest = NULL;
        const char *word = strtok_r(line, separators, &rest);
        if (word == NULL || strcasecmp(word, "include") != 0)
            continue;
        while ((word = strtok_r(NULL, separators, &rest)) != NULL && word[0] != '#')
            include(copier, word);
    }
}

static bool is_first_visit(struct copier *copier, const char *path)
{
    FOR_EACH(seen, copier->seen)
        if (strcmp(*seen, path) == 0)
            return false;
    *PUSH(copier->seen) = path;
    return true;
}

/* A file that others can write gets no copy, since ssh refuses it outside too. */
static void visit(struct copier *copier, const char *path, bool is_checked)
{
    const struct resolved_path resolved = walk(NULL, path);
    const struct path_verdict verdict = match_path(&copier->view->grants, resolved.path);
    if (!S_ISREG(resolved.mode) || !verdict.readable || !shows_host(&verdict) ||
        copier->seen.count == MOST_FILES || !is_first_visit(copier, resolved.path))
        return;
    size_t size = 0;
    CLOSING const int file =
        open(resolved.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    FREEING char *const text = file < 0 ? NULL : read_all(file, LARGEST_FILE, &size);
    if (text == NULL || strlen(text) != size)
        return;
    if (is_checked && resolved.owner == 0 && !(resolved.mode & (S_IWGRP | S_IWOTH)) &&
        !verdict.writable && !is_program(&resolved))
        *PUSH(copier->copies) = (struct grant){.path = resolved.path,
                                               .entry = {.origin = verdict.tree->entry.origin,
                                                         .kind = MOUNT_GENERATED,
                                                         .access = RIGHT_READ_FILE},
                                               .text = pool_text(text),
                                               .mode = S_IFREG};
    follow_includes(copier, text);
}

/* Most policies show no such file, and then the host is not looked at. */
static void visit_top(struct copier *copier, const char *base, const char *name, bool is_checked)
{
    const char *path = pool_join(base, name, strlen(name));
    bool is_named = false;
    FOR_EACH(grant, copier->view->grants)
        is_named = is_named || (grant->entry.kind == MOUNT_LINK && path_within(path, grant->path));
    const struct path_verdict verdict = match_path(&copier->view->grants, path);
    copier->base = base;
    if (is_named || shows_host(&verdict))
        visit(copier, path, is_checked);
}

void ssh_includes_copy(struct view *view)
{
    const struct launch *launch = view->roots.launch;
    if (launch->privileged || launch->in_place || launch->options.probe)
        return;
    struct copier copier = {.view = view};
    visit_top(&copier, pool_join(view->roots.home.path, ".ssh", strlen(".ssh")), "config", true);
    FREEING char *const system = roots_locate(&view->roots, "/etc/ssh");
    visit_top(&copier, system, "ssh_config", false);
    view_add(view, &copier.copies);
    free(copier.copies.items);
    free(copier.seen.items);
}
