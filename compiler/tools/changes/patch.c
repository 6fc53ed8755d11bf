/* This file prints changes as a patch in git's format. It runs `diff` for the hunks. */
#include "compiler/tools/changes/patch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/formats/changes/content.h"

#define DIFF "/usr/bin/diff"

enum {
    TEXT_MAX = 8 << 20
};

struct patch {
    const struct changes *changes;
    bool raw;
};

/* One of a path's two versions. */
struct side {
    const struct state *state;
    char *label;
    int file;   /* or -1 */
    char *text; /* on the heap; NULL unless it is text, and at hand */
};

static void put_line(const struct patch *patch, const char *line, size_t length)
{
    for (size_t at = 0; at < length;) {
        const size_t piece = patch->raw ? length : strcspn(line + at, "\t\n");
        FREEING char *const text = format_text("%.*s", (int)piece, line + at);
        FREEING char *const safe = allocate(4 * piece + 8);
        (void)fputs(patch->raw ? text : printable(text, safe, 4 * piece + 8), stdout);
        at += piece;
        if (at++ < length)
            (void)putchar('\t');
    }
    (void)putchar('\n');
}

static void put_lines(const struct patch *patch, const char *sign, const char *text)
{
    for (size_t length = 0; *text != '\0'; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        (void)fputs(sign, stdout);
        put_line(patch, text, length);
        if (text[length] == '\0')
            (void)puts("\\ No newline at end of file");
    }
}

/* In git's quoting, which leaves only printable ASCII. */
static char *quote(const char *prefix, const char *path)
{
    char *quoted = allocate(4 * strlen(path) + 8);
    char *out = quoted + sprintf(quoted, "\"%s", prefix);
    bool needed = false;
    for (const unsigned char *at = (const unsigned char *)path; *at != '\0'; at++) {
        const bool plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        out += sprintf(out, plain ? "%c" : "\\%03o", *at);
        needed = needed || !plain || *at == ' ';
    }
    if (needed)
        *out = '"';
    else
        memmove(quoted, quoted + 1, strlen(quoted));
    return quoted;
}

/* An original that the run did not keep is the host's file, for as long as that is unchanged. */
static int open_version(const struct patch *patch, const struct item *item, const char *digest)
{
    const int kept = content_open(patch->changes->content, digest);
    CLOSING const int parent = kept >= 0 ? -1 : host_open_parent(item->path);
    const int file = kept >= 0 ? kept : content_open(parent, last_name(item->path));
    FREEING char *const found = file < 0 ? NULL : content_digest(file, -1);
    if (found != NULL && strcmp(found, digest) == 0 && lseek(file, 0, SEEK_SET) == 0)
        return file;
    close_owned(&file);
    return -1;
}

static struct side load(const struct patch *patch, const struct item *item,
                        const struct state *state, const char *prefix)
{
    struct side side = {state, quote(prefix, item->change.path), -1, NULL};
    size_t size = 0;
    if (state->type == TYPE_ABSENT || (state->type == TYPE_SYMLINK && state->content != NULL)) {
        side.text = format_text("%s", state->type == TYPE_ABSENT ? "" : state->content);
    } else if (state->size > TEXT_MAX) {
        notice("%s is too large for a patch", item->path);
    } else if (state->content == NULL ||
               (side.file = open_version(patch, item, state->content)) < 0) {
        notice("one version of %s is not at hand, so its patch is left out", item->path);
    } else {
        FREEING char *const bytes = read_all(side.file, TEXT_MAX, &size);
        side.text = bytes != NULL && strlen(bytes) == size ? format_text("%s", bytes) : NULL;
    }
    return side;
}

static void unload(const struct side *side)
{
    free_owned(&side->label);
    free_owned(&side->text);
    close_owned(&side->file);
}

/*
 * Returns the hunks, on the heap. The files are inherited, so no name of the workload's is passed.
 */
static char *run_diff(int old, int new)
{
    FREEING char *const from = format_text("/dev/fd/%d", old);
    FREEING char *const to = format_text("/dev/fd/%d", new);
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, old, old);
    posix_spawn_file_actions_adddup2(&actions, new, new);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    pid_t child = 0;
    const int error =
        posix_spawn(&child, DIFF, &actions, NULL, (char *const[]){"diff", "-au", from, to, NULL},
                    (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        fail("cannot run " DIFF ": %s; install diffutils", strerror(error));
    close(ends[1]);
    CLOSING const int output = ends[0];
    size_t size = 0;
    int status = 0;
    FREEING char *const text = read_all(output, SIZE_MAX - 1, &size);
    const char *hunks = text == NULL ? NULL : strstr(text, "\n@@");
    if (hunks == NULL || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) ||
        WEXITSTATUS(status) != 1)
        fail(DIFF " could not compare two files");
    return format_text("%s", hunks + 1);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == '\n' || text[1] == '\0';
    return count;
}

static void put_hunks(const struct patch *patch, const struct side *old, const struct side *new)
{
    const char *from = old->state->type == TYPE_ABSENT ? "/dev/null" : old->label;
    const char *to = new->state->type == TYPE_ABSENT ? "/dev/null" : new->label;
    if (old->text == NULL || new->text == NULL) {
        (void)printf("Binary files %s and %s differ\n", from, to);
        return;
    }
    if (strcmp(old->text, new->text) == 0)
        return;
    (void)printf("--- %s\n+++ %s\n", from, to);
    if (old->file >= 0 && new->file >= 0) {
        FREEING char *const hunks = run_diff(old->file, new->file);
        put_lines(patch, "", hunks);
        return;
    }
    (void)printf("@@ -%d,%zu +%d,%zu @@\n", *old->text != '\0', count_lines(old->text),
                 *new->text != '\0', count_lines(new->text));
    put_lines(patch, "-", old->text);
    put_lines(patch, "+", new->text);
}

static const char *git_mode(const struct state *state)
{
    if (state->type == TYPE_SYMLINK)
        return "120000";
    return state->mode & S_IXUSR ? "100755" : "100644";
}

static void put_change(const struct patch *patch, const struct item *item,
                       const struct state *before, const struct state *after)
{
    const bool same_mode =
        before->type == after->type && strcmp(git_mode(before), git_mode(after)) == 0;
    const bool same_content = before->content != NULL && after->content != NULL &&
                              strcmp(before->content, after->content) == 0;
    if (same_mode && (same_content || before->type == TYPE_ABSENT))
        return;
    const struct side old = load(patch, item, before, "a/");
    const struct side new = load(patch, item, after, "b/");
    (void)printf("diff --git %s %s\n", old.label, new.label);
    if (before->type == TYPE_ABSENT)
        (void)printf("new file mode %s\n", git_mode(after));
    else if (after->type == TYPE_ABSENT)
        (void)printf("deleted file mode %s\n", git_mode(before));
    else if (!same_mode)
        (void)printf("old mode %s\nnew mode %s\n", git_mode(before), git_mode(after));
    if (!same_content)
        put_hunks(patch, &old, &new);
    unload(&old);
    unload(&new);
}

/* A patch knows only files and links, and a change of type as a deletion and an addition. */
static void put_item(const struct patch *patch, const struct item *item)
{
    static const struct state absent = {0};
    const struct state *sides[] = {&item->change.before, &item->change.after};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i]->type != TYPE_FILE && sides[i]->type != TYPE_SYMLINK)
            sides[i] = &absent;
    if (sides[0]->type == sides[1]->type) {
        put_change(patch, item, sides[0], sides[1]);
    } else {
        put_change(patch, item, sides[0], &absent);
        put_change(patch, item, &absent, sides[1]);
    }
}

void changes_patch(const struct changes *changes, bool raw)
{
    const struct patch patch = {changes, raw};
    FOR_EACH(root, changes->roots) {
        FREEING char *const name = quote("", *root);
        if (changes->roots.count > 1)
            (void)printf("# draft %s\n", name);
        FOR_EACH(item, changes->items)
            if (item->root == *root && !item->interpreted)
                put_item(&patch, item);
    }
}
