# shellcheck shell=bash
printf 'docs:\n\tcurl -sS -o page.html https://docs.example.com/\n' > Makefile
