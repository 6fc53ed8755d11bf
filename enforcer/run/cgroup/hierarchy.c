#include "enforcer/run/cgroup/hierarchy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

const char *const controller_names[CONTROLLER_KINDS] = {"", "memory", "cpu", "pids", "io"};
static const char *const v1_names[CONTROLLER_KINDS] = {"", "memory", "cpu", "pids", "blkio"};

struct mounted {
    const char *own;   /* the caller's cgroup */
    const char *root;  /* the cgroup that is mounted */
    const char *point; /* and where */
};

bool has_word(const char *list, const char *word)
{
    for (size_t length = 0; list != NULL && *list != '\0';
         list += length + (list[length] != '\0')) {
        length = strcspn(list, " ,\n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

/* Each line is `ID:CONTROLLERS:PATH`, with no controllers for version 2. */
static void read_own(char *text, struct mounted *mounts)
{
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        strsep(&line, ":");
        const char *names = strsep(&line, ":");
        for (size_t i = 0; i < CONTROLLER_KINDS && line != NULL; i++)
            if (i == CONTROLLER_UNIFIED ? *names == '\0' : has_word(names, v1_names[i]))
                mounts[i].own = line;
    }
}

/* Each line is `ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS`. */
static void read_mounts(char *text, struct mounted *mounts)
{
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        const char *type = strstr(line, " - cgroup");
        const char *fields[5] = {0};
        for (size_t i = 0; i < COUNT_OF(fields) && type != NULL; i++)
            fields[i] = strsep(&line, " ");
        for (size_t i = 0; i < CONTROLLER_KINDS && fields[4] != NULL; i++) {
            const bool matches = i == CONTROLLER_UNIFIED
                                     ? has_word(type, "cgroup2")
                                     : has_word(strrchr(type, ' '), v1_names[i]);
            if (matches && mounts[i].own != NULL && path_within(mounts[i].own, fields[3]) &&
                (mounts[i].point == NULL || path_within(fields[4], "/sys/fs/cgroup")))
                mounts[i] = (struct mounted){mounts[i].own, fields[3], fields[4]};
        }
    }
}

static const char *below(const char *path, const char *tree)
{
    const char *rest = strcmp(tree, "/") == 0 ? path : path + strlen(tree);
    return strcmp(rest, "/") == 0 ? "" : rest;
}

static char *chosen_path(const char *chosen, const struct mounted *mounts)
{
    FREEING char *const real = realpath(chosen, NULL);
    if (real == NULL)
        fail("--cgroup %s: %m", chosen);
    for (size_t i = 0; i < CONTROLLER_KINDS; i++)
        if (mounts[i].point != NULL && path_within(real, mounts[i].point))
            return format_text("%s", below(real, mounts[i].point));
    fail("--cgroup %s: it is not a cgroup", chosen);
}

static const char *parent_in(const struct mounted *mount, const char *chosen)
{
    char *namesake = chosen == NULL ? NULL : format_text("%s%s", mount->point, chosen);
    if (namesake != NULL && access(namesake, F_OK) == 0)
        return namesake;
    free(namesake);
    return format_text("%s%s", mount->point, below(mount->own, mount->root));
}

struct hierarchies hierarchies_find(const char *chosen)
{
    struct mounted mounts[CONTROLLER_KINDS] = {0};
    FREEING char *const own = read_text_at(AT_FDCWD, "/proc/self/cgroup");
    FREEING char *const table = read_text_at(AT_FDCWD, "/proc/self/mountinfo");
    if ((own == NULL || table == NULL) && (errno == EMFILE || errno == ENFILE))
        fail("cannot look for the launcher's cgroups: %m");
    read_own(own, mounts);
    read_mounts(table, mounts);
    FREEING char *const path = chosen == NULL ? NULL : chosen_path(chosen, mounts);

    struct hierarchies found = {0};
    for (size_t i = 0; i < CONTROLLER_KINDS; i++) {
        if (mounts[i].own == NULL) { /* no version 1 hierarchy has it */
            found.parents[i] = found.parents[CONTROLLER_UNIFIED];
            continue;
        }
        for (size_t earlier = 0; earlier < i && mounts[i].point != NULL; earlier++)
            if (mounts[earlier].point == mounts[i].point)
                found.parents[i] = found.parents[earlier];
        if (found.parents[i] == NULL && mounts[i].point != NULL)
            found.parents[i] = parent_in(&mounts[i], path);
    }
    return found;
}
