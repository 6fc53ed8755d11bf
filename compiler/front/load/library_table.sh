#!/bin/sh
# Prints the C table that holds the given policy files as the modules std/NAME.
set -eu

echo '#include "compiler/front/load/standard_library.h"'
echo 'const struct module library[] = {'
for file in "$@"; do
    bytes=$(od -An -v -to1 "$file")
    printf '    {"std/%s",\n' "$(basename "$file" .ambit)"
    printf '%s\n' "$bytes" | sed 's/ /\\/g; s/.*/     "&"/'
    echo '    },'
done
echo '    {NULL, NULL},'
echo '};'
