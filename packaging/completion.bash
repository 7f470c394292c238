# Completion for agentsentry and agentsentry-oci. Commands and flags come from the program's own --help.

_agentsentry() {
    local program=$1 current=$2 commands command=() choices index
    commands=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')
    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
        if ((${#command[@]} == 0)) && grep -qxFe "${COMP_WORDS[index]}" <<<"$commands"; then
            command=("${COMP_WORDS[index]}")
        fi
    done
    if [[ $current == -* ]]; then
        choices=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)
    elif ((${#command[@]} == 0)); then
        choices=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$current")
}

complete -o default -F _agentsentry agentsentry agentsentry-oci
