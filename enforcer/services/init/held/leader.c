#include "enforcer/services/init/held/leader.h"

#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/common/note.h"
#include "enforcer/services/init/workload.h"

void leader_fork(int terminal, int connection)
{
    const pid_t command = must(fork(), "start the command");
    if (command == 0)
        return;
    keep_descriptors((int[]){terminal, connection}, 2);
    int status = 0;
    while (must(waitpid(command, &status, WUNTRACED), "wait for the command") > 0 &&
           WIFSTOPPED(status))
        note_send(connection, NOTE_STOPPED, 0, 0, -1);
    /* A leader's exit hangs up on the foreground group, where background servers may be. */
    (void)tcsetpgrp(terminal, getpid());
    _exit(workload_status(status));
}
