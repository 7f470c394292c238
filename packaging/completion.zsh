#compdef agentsentry agentsentry-oci
# Commands and flags come from the program's own --help.

local separator=${words[(i)--]}
local -a choices

if ((separator < CURRENT)); then
    shift $separator words
    ((CURRENT -= separator))
    _normal
elif ((CURRENT == 2)); then
    choices=(${(f)"$($words[1] --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) */\1:/p')"})
    _describe command choices
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(f)"$($words[1] $words[2] --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')"}
else
    _files
fi
