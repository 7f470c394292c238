#compdef agentsentry agentsentry-oci
# The program says what may come next: see cli/options/completion.c.

local -a answer=(${(f)"$(${~words[1]} __complete -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
local -a choices=(${${answer[2,-1]//:/\\:}/$'\t'/:})

[[ $answer[1] == command* ]] || compset -P 1 '--[^=]#='
case $answer[1] in
words) _describe choice choices ;;
folders) _files -/ ;;
command*)
    local before=$((CURRENT - 1 - ${answer[1]#* }))
    shift $before words
    ((CURRENT -= before))
    _normal
    ;;
*) _files ;;
esac
