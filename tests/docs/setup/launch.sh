# shellcheck shell=bash
mkdir job
echo 'print("hello")' > job/main.py
