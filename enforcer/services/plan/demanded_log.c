/*
 * This file reads the destination in /etc/ambit/audit, and refuses one that the invoking user could
 * tamper with. The planner checks with that user's rights, so the kernel answers for groups and
 * ACLs.
 */
#include "enforcer/services/plan/demanded_log.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/audit_destination.h"

/* The working directory and the descriptors are the user's, so only an absolute path will do. */
char *demanded_log_destination(const char *text)
{
    const size_t length = strcspn(text, "\r\n");
    char *spelling = format_text("%.*s", (int)length, text);
    const struct destination log = destination_parse(spelling);
    if (text[length + strspn(text + length, "\r\n")] != '\0' || *log.path != '/' ||
        log.kind == DESTINATION_DESCRIPTOR || strchr(" \t", spelling[length - 1]) != NULL)
        fail(MACHINE_AUDIT " must hold one line, with no space around it: `journal:`, or an "
                           "absolute path, perhaps after "
                           "`syslog:`, `unix:` or `pipe:`");
    return spelling;
}

static bool may(const char *path, int mode)
{
    if (access(path, mode) == 0)
        return true;
    if (errno != EACCES && errno != EPERM && errno != EROFS)
        fail("cannot examine %s, on the way to the audit log: %m", path);
    return false;
}

/* Writing to a socket can only add records. Reading a pipe takes them away. */
static bool is_exposed(const char *path, const struct stat *status)
{
    if (status->st_uid == geteuid())
        return true;
    if (S_ISDIR(status->st_mode))
        return !(status->st_mode & S_ISVTX) && may(path, W_OK);
    if (S_ISFIFO(status->st_mode) && may(path, R_OK))
        return true;
    return !S_ISSOCK(status->st_mode) && may(path, W_OK);
}

void demanded_log_check(const struct launch *launch)
{
    if (options_parse(launch->options.arguments).audit != NULL)
        fail("--audit is refused through sudo, because " MACHINE_AUDIT " names the log");
    const struct destination log = destination_parse(launch->options.audit);
    const size_t length = strlen(log.path);
    for (size_t end = 1; end <= length; end++) {
        if (end > 1 && end < length && log.path[end] != '/')
            continue;
        FREEING char *const path = format_text("%.*s", (int)end, log.path);
        struct stat status;
        const int result = lstat(path, &status);
        /* The rest is shut to this user, or the log is between two files of a rotation. */
        if (result < 0 && (errno == EACCES || (errno == ENOENT && end == length)))
            return;
        if (result < 0)
            fail("cannot examine %s, on the way to the audit log: %m", path);
        /* Where anyone may make files, the user could be the first to after a rotation. */
        const bool is_parent = end < length && strchr(log.path + end + 1, '/') == NULL;
        if (is_exposed(path, &status) || (is_parent && may(path, W_OK)))
            fail(MACHINE_AUDIT " names %s, but the invoking user could tamper with %s; keep the "
                               "log in a directory that only root can enter",
                 log.spelling, path);
    }
}
