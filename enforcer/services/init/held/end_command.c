/* This file finds a command's processes by descent, by process group and by their mark. */
#include "enforcer/services/init/held/end_command.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "enforcer/lib/base/descendants.h"
#include "enforcer/services/init/call_mark.h"

enum {
    MOST_ROUNDS = 64 /* so that a process that forks and exits without end cannot hold init up */
};

/* Any thread may have children, as those of Go and of a Python pool do. */
static pid_list children_of(pid_t process)
{
    pid_list children = {0};
    FREEING char *const path = format_text("/proc/%d/task", process);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads != NULL && (entry = readdir(threads)) != NULL;)
        if (entry->d_name[0] != '.')
            list_children(process, (pid_t)strtol(entry->d_name, NULL, 10), &children);
    if (threads != NULL)
        closedir(threads);
    return children;
}

/* Each is stopped first, so that it neither forks nor reaps while its children are ended. */
static void end_family(pid_t process)
{
    const pid_list children = kill(process, SIGSTOP) == 0 ? children_of(process) : (pid_list){0};
    FOR_EACH(child, children)
        end_family(*child);
    free(children.items);
    kill(process, SIGKILL);
}

static bool is_among(pid_t process, const pid_list *list)
{
    FOR_EACH(member, *list)
        if (*member == process)
            return true;
    return false;
}

/*
 * A daemon's topmost process is init's child. One may arrive while the others are ended, so this
 * looks again until it finds no new one. Those that it has killed stay listed until they are
 * reaped.
 */
static void end_daemons(call_mark mark)
{
    pid_list ended = {0};
    size_t before = SIZE_MAX;
    for (int round = 0; round < MOST_ROUNDS && ended.count != before; round++) {
        const pid_list children = children_of(getpid());
        before = ended.count;
        FOR_EACH(child, children) {
            if (call_mark_of(*child, false) != mark || is_among(*child, &ended))
                continue;
            end_family(*child);
            *PUSH(ended) = *child;
        }
        free(children.items);
    }
    free(ended.items);
}

void end_command(pid_t child, pid_t command)
{
    const call_mark mark = call_mark_of(child, false);
    end_family(child);
    if (command > 0)
        kill(-command, SIGKILL);
    if (mark != 0)
        end_daemons(mark);
}
