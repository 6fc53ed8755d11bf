# bash completion for ambit and ambit-run.
# shellcheck shell=bash

_ambit_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$current")
}

# _ambit_files [ENDING...]: directories, and the files that end so.
_ambit_files() {
    local ending
    compopt -o filenames
    for ending in "$@"; do
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -X "!*$ending" -- "$current")
    done
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -d -- "$current")
}

_ambit_options() {
    local launch="--set --user --cgroup --proxy --secret --approver --protect --changes --trust
        --revoked --store --kernel --emulate
        --name --ask-timeout --state --port --audit --label --trace --probe --quiet --hold --join --version"
    case $1 in
    apply) echo --exclude --branch --dry-run ;;
    approve) echo --once --run --no --id ;;
    changes) echo --patch --raw --json ;;
    check) echo --strict --json --sarif --module ;;
    compile) echo --output --arch --within --expires --emit ;;
    diff) echo --json --markdown ;;
    doctor) echo --set --secret --store --user --cgroup --kernel --emulate ;;
    explain) echo --set --store --json ;;
    export)
        echo --to --output --set --accept-loss --user --name --ambit-run --runtime --image \
            --store --network --claim --cilium --arch --full-sandbox
        ;;
    fmt) echo --check ;;
    images) echo --store --json --delete ;;
    init) echo --agent --login --output ;;
    kept) echo --state --json --delete ;;
    learn) echo --output --from --set ;;
    log)
        echo --run --last --label --since --until --all --json --ocsf --records --denied --event \
            --match --follow --verify
        ;;
    ps) echo --json ;;
    pull) echo --from --store --max-size --max-files ;;
    replay) echo --label --since --until --all --json --markdown ;;
    run | ambit-run) echo "$launch" ;;
    show) echo --json --markdown --seccomp --egress --mounts ;;
    stop) echo --grace ;;
    test) echo --set --store --json --live --user --cgroup ;;
    verify) echo --trust --revoked ;;
    esac
}

# Fails if the option takes no value.
_ambit_value() {
    case $1 in
    --agent) _ambit_words "claude-code codex gemini opencode" ;;
    --arch) _ambit_words "x86_64 aarch64" ;;
    --to) _ambit_words "oci docker podman kubernetes" ;;
    --runtime) _ambit_words "runc runsc" ;;
    --user) mapfile -t COMPREPLY < <(compgen -u -- "$current") ;;
    --cgroup | --changes | --emit | --kernel | --state | --store) _ambit_files ;;
    --from) [[ $command == pull ]] || _ambit_files .ambit ;;
    --max-size | --max-files) ;;
    --within) _ambit_files .ambit .ambc ;;
    -o | --output | -x | --exclude | --approver | --protect | --trust | --audit | --hold | --join | \
        --ambit-run | --revoked)
        _ambit_files ""
        ;;
    --set | --secret | --claim | --proxy | --run | --since | --event | --match | --accept-loss | \
        --label | --until | --port | --name | --ask-timeout | --id | --grace | --image | --network) ;;
    *) return 1 ;;
    esac
}

_ambit_operand() {
    case $1 in
    apply | changes) _ambit_files ;;
    check | compile | fmt | run | test) _ambit_files .ambit ;;
    diff | doctor | export | pull | show) _ambit_files .ambit .ambc ;;
    explain)
        case $previous in
        *.ambit | *.ambc)
            _ambit_words "read write scratch keep load device socket run connect request secret listen
                env syscall"
            ;;
        read | write | scratch | keep | load | device | socket) _ambit_files "" ;;
        explain) _ambit_files .ambit .ambc ;;
        esac
        ;;
    log | replay) _ambit_files "" ;;
    ambit-run) _ambit_files .ambc ;;
    esac
}

_ambit() {
    local current=$2 previous=$3 command=${1##*/} index
    local commands="apply approve changes check compile diff doctor explain export fmt images init kept learn log ps pull replay run show stop test verify"
    COMPREPLY=()

    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            # That is another command's line, which the bash-completion package can finish.
            ! declare -F _command_offset > /dev/null || _command_offset $((index + 1))
            return
        fi
    done

    if [[ $command == ambit ]]; then
        if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
            _ambit_words "$commands --help --version"
            return
        fi
        command=${COMP_WORDS[1]}
    fi

    # bash makes a word of each `=`, in `--arch=x86_64` as in `--set NAME=PATH`.
    if [[ $previous == = || ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
        _ambit_value "$previous" || _ambit_files ""
    elif _ambit_value "$previous"; then
        return
    elif [[ $current == -* ]]; then
        _ambit_words "$(_ambit_options "$command") --help"
    else
        _ambit_operand "$command"
    fi
}

complete -F _ambit ambit ambit-run
