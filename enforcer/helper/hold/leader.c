#include "enforcer/helper/hold/leader.h"

#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/base/system.h"
#include "enforcer/helper/hold/note.h"
#include "enforcer/helper/init/workload.h"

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
