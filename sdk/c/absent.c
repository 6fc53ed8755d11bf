/* This file picks the names of commands out of a call, and finds them with the owner's rights. */
#include "sdk/c/absent.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LONGEST_LINE = 16 << 10, /* the rest of a longer one is not looked at */
    MOST_QUESTIONS = 32      /* they and their answers fit in the channel unread */
};

static bool is_shell_line(const char *const *arguments)
{
    const char *slash = strrchr(arguments[0], '/');
    const char *name = slash == NULL ? arguments[0] : slash + 1;
    return (strcmp(name, "sh") == 0 || strcmp(name, "bash") == 0) && arguments[1] != NULL &&
           strcmp(arguments[1], "-c") == 0 && arguments[2] != NULL;
}

int wanted_commands_keep(struct wanted_commands *wanted, const char *const *arguments,
                         const char *search)
{
    wanted->is_line = is_shell_line(arguments);
    wanted->text = strndup(arguments[wanted->is_line ? 2 : 0], LONGEST_LINE);
    wanted->search = strdup(search);
    return wanted->text == NULL || wanted->search == NULL ? -1 : 0;
}

void wanted_commands_free(const struct wanted_commands *wanted)
{
    free(wanted->text);
    free(wanted->search);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

/* Stores the first program of this name, in a directory that is spelt without symlinks. */
static bool search_for(const char *name, const char *search, char path[PATH_MAX])
{
    for (size_t length = 0; *search != '\0'; search += length + (search[length] == ':')) {
        char directory[PATH_MAX];
        length = strcspn(search, ":");
        if (*search == '/' && snprintf(path, PATH_MAX, "%.*s", (int)length, search) < PATH_MAX &&
            realpath(path, directory) != NULL &&
            snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX && is_program(path))
            return true;
    }
    return false;
}

/* A relative path starts in a directory that is visible inside, so the host lacks it too. */
static void ask_about(const char *name, const char *search, struct join_client *client)
{
    char found[PATH_MAX];
    char file[PATH_MAX];
    const bool is_bare = strchr(name, '/') == NULL;
    if (is_bare ? !search_for(name, search, found) : *name != '/' || !is_program(name))
        return;
    const struct join_message question = {JOIN_ABSENT, is_bare, 0, -1, is_bare ? found : name,
                                          file};
    if (realpath(question.line, file) != NULL && join_message_write(client->slot, &question) == 0)
        client->answers_due++;
}

/*
 * A shell that does not find a command tries no exec, so init never hears of it. The first word
 * after each operator, and after the assignments there, is taken for a command.
 */
void wanted_commands_ask(const struct wanted_commands *wanted, struct join_client *client)
{
    if (!wanted->is_line) {
        ask_about(wanted->text, wanted->search, client);
        return;
    }
    char *rest = wanted->text;
    for (char *part; client->answers_due < MOST_QUESTIONS && (part = strsep(&rest, ";&|()\n"));) {
        char *words = NULL;
        const char *word = strtok_r(part, " \t", &words);
        while (word != NULL && strchr(word, '=') != NULL)
            word = strtok_r(NULL, " \t", &words);
        if (word != NULL)
            ask_about(word, wanted->search, client);
    }
}
