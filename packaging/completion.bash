# Completion for agentsentry and agentsentry-oci. The program says what may come next: see cli/options/completion.c.

_agentsentry() {
    local words=() answer choice index current=$2
    # bash splits a word at each = and :
    for ((index = 1; index <= COMP_CWORD; index++)); do
        if ((index > 1)) && [[ ${COMP_WORDS[index]} == [=:] || ${COMP_WORDS[index - 1]} == [=:] ]]; then
            words[-1]+=${COMP_WORDS[index]}
        else
            words+=("${COMP_WORDS[index]}")
        fi
    done
    mapfile -t answer < <("${1/#\~/$HOME}" __complete -- "${words[@]}" 2>/dev/null)
    COMPREPLY=()
    case ${answer[0]-} in
    words)
        for choice in "${answer[@]:1}"; do
            [[ $choice != "$current"* ]] || COMPREPLY+=("${choice%%$'\t'*}")
        done
        ;;
    folders) compopt -o dirnames ;;
    "command 0")
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
        ;;
    *) compopt -o default ;;
    esac
}

complete -F _agentsentry agentsentry agentsentry-oci
