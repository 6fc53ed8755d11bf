/*
 * This file checks whether a bundle is revoked or has expired, and carries that question from a
 * join child to the socket's owner. All join children share one channel, so each sends a pipe of
 * its own for the answer. An empty line lets the command start, and any other says why it may not.
 */
#include "enforcer/services/common/withdrawn.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/trust/withdrawal.h"

static char *revoked_by(const struct launch *launch, const char *list_path)
{
    const struct cursor bytes = {.next = launch->bytes, .left = launch->size};
    return withdrawal_check_file(bytes, launch->options.bundle, list_path).text;
}

/* Root may make the list while a sandbox is held, or replace it, so each check looks anew. */
static char *revoked_by_machine(const struct launch *launch)
{
    struct stat status;
    if (!launch->through_sudo)
        return NULL;
    const int error = lstat(MACHINE_REVOKED, &status) < 0 ? errno : 0;
    if (error == ENOENT || (error == EACCES && !launch->machine_revokes))
        return NULL;
    if (error == EACCES || (error == 0 && access(MACHINE_REVOKED, R_OK) < 0 && errno == EACCES))
        return format_text("every user must be able to read " MACHINE_REVOKED "; as root, run "
                           "`chmod a+rX " MACHINE_DIRECTORY " " MACHINE_REVOKED "`");
    if (error != 0)
        return format_text("cannot examine " MACHINE_REVOKED ": %s", strerror(error));
    if (!S_ISREG(status.st_mode) || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return format_text(MACHINE_REVOKED " must be a regular file, not a symlink, that root owns "
                                           "and only root can write");
    return revoked_by(launch, MACHINE_REVOKED);
}

char *withdrawn_because(const struct launch *launch)
{
    const struct options *options = &launch->options;
    char *cause = revoked_by_machine(launch);
    if (cause == NULL && options->revoked != NULL)
        cause = revoked_by(launch, options->revoked);
    return cause != NULL ? cause : withdrawal_check_date(&launch->bundle, options->bundle).text;
}

/* Landlock knows files and not names, and a list may be replaced by a link to anywhere. */
void withdrawn_prepare_to_answer(struct launch *launch, const struct file_rules *rules)
{
    const char *list = launch->options.revoked;
    if (list != NULL)
        file_rules_allow(rules, "/", RIGHT_READ_FILE);
    else if (launch->through_sudo)
        file_rules_allow(rules, "/etc", RIGHT_READ_FILE);
    if (list == NULL || *list == '/')
        return;
    FREEING char *const directory = getcwd(NULL, 0);
    if (directory == NULL)
        fail("--revoked %s: cannot name the working directory: %m", list);
    launch->options.revoked = format_text("%s/%s", directory, list);
}

bool withdrawn_is_possible(const struct launch *launch)
{
    return launch->options.revoked != NULL || launch->through_sudo ||
           launch->bundle.expiry.count > 0;
}

/* The line is short enough for an empty pipe, and SIGPIPE is blocked in every service. */
bool withdrawn_answer(const struct launch *launch, int checks)
{
    struct message message;
    CLOSING int pipe = -1;
    if (!channel_receive(checks, &message, &pipe))
        return false;
    FREEING char *const cause = withdrawn_because(launch);
    FREEING char *const line = format_text("%.*s\n", PIPE_BUF - 1, cause == NULL ? "" : cause);
    (void)write_all(pipe, line, strlen(line));
    return true;
}

void withdrawn_ask(int checks)
{
    int ends[2];
    char line[PIPE_BUF];
    must(pipe2(ends, O_CLOEXEC), "ask whether the bundle is withdrawn");
    CLOSING const int answer = ends[0];
    channel_send(checks, MESSAGE_CHECK, 0, ends[1]);
    close(ends[1]);
    const int size = must(read(answer, line, sizeof(line)), "hear whether the bundle is withdrawn");
    if (size == 0)
        fail("the holder did not say whether the bundle is withdrawn, so the command never ran");
    if (size > 1)
        fail("the held sandbox takes no new command: %.*s", size - 1, line);
}
