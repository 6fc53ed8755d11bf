#!/bin/sh
# Prints the C table of the sub-commands that are named as arguments.
set -eu

echo '#include "compiler/cli/command.h"'
printf 'extern const struct command command_%s;\n' "$@"
echo 'const struct command *const commands[] = {'
printf '    &command_%s,\n' "$@"
echo '    NULL,'
echo '};'
