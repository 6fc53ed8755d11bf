# shellcheck shell=bash
printf 'ambit 1\nuse std/base\n\nlimit memroy 4GiB\n' > typo.ambit
