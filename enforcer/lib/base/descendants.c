/* Finds and ends processes by descent. The supervisor and init call it. */
#include "enforcer/lib/base/descendants.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

bool list_children(pid_t process, pid_t thread, pid_list *children)
{
    FREEING char *const path = format_text("/proc/%d/task/%d/children", process, thread);
    FREEING char *const text = read_text_at(AT_FDCWD, path);
    char *next = text;
    for (long pid; next != NULL && (pid = strtol(next, &next, 10)) > 0;)
        *PUSH(*children) = (pid_t)pid;
    return text != NULL;
}

/* Each is stopped first, so that it neither forks nor reaps while its children are ended. */
void end_tree(pid_t process)
{
    pid_list children = {0};
    if (kill(process, SIGSTOP) == 0)
        list_children(process, process, &children);
    FOR_EACH(child, children)
        end_tree(*child);
    free(children.items);
    kill(process, SIGKILL);
}

/* Only children are signalled, whose ids cannot be reused. Each round inherits their children. */
void end_descendants(pid_t spared_session)
{
    for (size_t ended = 1; ended > 0;) {
        pid_list children = {0};
        list_children(getpid(), getpid(), &children);
        ended = 0;
        FOR_EACH(child, children)
            if (getsid(*child) != spared_session && kill(*child, SIGKILL) == 0)
                children.items[ended++] = *child;
        /* A tracer hears of a child's end only after it has reaped that child's threads. */
        for (size_t i = 0; i < ended; i++)
            waitpid(spared_session < 0 ? -1 : children.items[i], NULL, __WALL);
        free(children.items);
    }
}
