#include "enforcer/run/users.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

bool users_parse_id(const char *text, uid_t *id)
{
    char *end = NULL;
    const unsigned long long value = strtoull(text, &end, 10);
    *id = (uid_t)value;
    return *text >= '0' && *text <= '9' && *end == '\0' && value < UINT32_MAX;
}

/* Returns what `PROGRAM REQUEST -- NAME` prints, or NULL if it cannot be run. */
static char *ask(const char *program, const char *request, const char *name)
{
    const char *const words[] = {program, request, "--", name, NULL};
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "ask the user database");
    CLOSING const int answer = ends[0];
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    const bool started =
        posix_spawn_file_actions_init(&actions) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0 &&
        posix_spawn(&child, program, &actions, NULL, (char *const *)words, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!started)
        return NULL;
    size_t size = 0;
    char *text = read_all(answer, 1 << 20, &size);
    waitpid(child, NULL, 0);
    return text;
}

/* Takes over `text`, which is in the format of /etc/passwd. */
static const struct passwd *find_in(char *text, const char *name)
{
    uid_t id = 0;
    const bool by_number = users_parse_id(name, &id);
    FILE *stream = text == NULL ? NULL : fmemopen(text, strlen(text), "r");
    const struct passwd *entry = NULL;
    while (stream != NULL && (entry = fgetpwent(stream)) != NULL)
        if (by_number ? entry->pw_uid == id : strcmp(entry->pw_name, name) == 0)
            break;
    if (stream != NULL)
        (void)fclose(stream);
    free(text);
    return entry;
}

const struct passwd *users_find(const char *name)
{
    const struct passwd *entry = find_in(read_text_at(AT_FDCWD, "/etc/passwd"), name);
    return entry != NULL ? entry : find_in(ask("/usr/bin/getent", "passwd", name), name);
}

/* A group can take rights away as well as give them, so a partial list will not do. */
void users_add_groups(struct user *user)
{
    FREEING char *const text = ask("/usr/bin/id", "-G", user->name);
    if (text == NULL || strchr(text, '\n') == NULL)
        fail("cannot list the groups of %s with /usr/bin/id", user->name);
    gid_t group = 0;
    for (char *rest = text, *word; (word = strsep(&rest, " \n")) != NULL;)
        if (users_parse_id(word, &group))
            *PUSH(user->groups) = group;
}
