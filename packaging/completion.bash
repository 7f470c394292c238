# Completion for agentsentry and agentsentry-oci. Commands and flags come from the program's own --help.

_agentsentry() {
    local program=$1 current=$2 choices index
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
    done
    if ((COMP_CWORD == 1)); then
        choices=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')
    elif [[ $current == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$current")
}

complete -o default -F _agentsentry agentsentry agentsentry-oci
