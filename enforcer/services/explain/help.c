/*
 * This file is the service that `ambit-run --help` becomes, with the caller's user and no
 * capability. lib/base/options.c parses these options.
 */
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

static const char usage_text[] =
    "Usage: ambit-run [OPTION]... BUNDLE -- COMMAND...\n"
    "       ambit-run [OPTION]... --hold SOCKET BUNDLE\n"
    "       ambit-run [--quiet] --join SOCKET -- COMMAND...\n"
    "Runs COMMAND under the policy that `ambit compile` made into BUNDLE.\n"
    "\n"
    "  --set NAME=PATH     give the policy's parameter NAME a value\n"
    "  --user USER         as root: run as USER, not as nobody\n"
    "  --cgroup DIR        make the run's cgroup in DIR, not in the caller's own\n"
    "  --proxy URL         send the gate's connections through this HTTP proxy\n"
    "  --secret NAME=FILE  take the policy's secret NAME from FILE, not from $NAME\n"
    "  --name NAME         the run's name for `ambit ps`, `approve` and `stop`\n"
    "  --approver PROGRAM  answer what a rule asks: JSON on its input, status 0 allows\n"
    "  --ask-timeout N     refuse what has had no answer for N seconds, not 120\n"
    "  --protect FILE      keep the workload from changing FILE\n"
    "  --changes DIR       keep what the workload changes under `draft` in DIR\n"
    "  --state DIR         store what `keep` rules keep in DIR, not in ~/" STATE_FOLDER "\n"
    "  --store DIR         take the policy's image from DIR, where `ambit pull` put it\n"
    "  --port INSIDE=HOST  put a `listen` port, or a range, on other ports of the host\n"
    "  --kernel DIR        under `isolation vm`, boot the kernel package unpacked in DIR\n"
    "  --emulate           under `isolation vm`, do without KVM; it is no boundary\n"
    "  --trust FILE        run only a bundle signed by one of FILE's allowed signers\n"
    "  --revoked FILE      refuse a bundle whose checksum is a line of FILE\n"
    "  --audit FILE        record the run in FILE, as JSON Lines; or in pipe:FIFO,\n"
    "                      unix:SOCKET, syslog:SOCKET or journal:\n"
    "  --label KEY=VALUE   put this label in each of those records\n"
    "  --trace             also record files and system calls, and explain their refusals\n"
    "  --probe             run no command, but answer a question of `ambit test --live`\n"
    "  --quiet             do not explain refusals\n"
    "  --hold SOCKET       keep the sandbox for commands that join it, until SIGTERM\n"
    "  --join SOCKET       run COMMAND in the sandbox that is held at SOCKET\n"
    "  --help, --version\n"
    "\n"
    "The status is the command's; 128+N after signal N; 124 at the time limit; 125 if\n"
    "Ambit fails; 126 if the command is not allowed; 127 if it is not found.\n"
    "\n"
    "Example: ambit-run --set workspace=/srv/job agent.ambc -- pytest -q\n";

int help_serve(struct launch *launch, int channel)
{
    (void)launch;
    (void)channel;
    service_confine(SERVICE_HELP);
    must(write_all(STDOUT_FILENO, usage_text, strlen(usage_text)), "print the help");
    return 0;
}
