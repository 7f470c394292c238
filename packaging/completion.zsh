#compdef agentsentry agentsentry-oci
# Commands and flags come from the program's own --help.

local separator=${words[(i)--]}
local -a described=(${(f)"$($words[1] --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) */\1:/p')"})
local -a names=(${described%%:*}) before=($words[2,CURRENT-1])
local -a given=(${before:*names})

if ((separator < CURRENT)); then
    shift $separator words
    ((CURRENT -= separator))
    _normal
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(f)"$($words[1] $given[1] --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')"}
elif ((! $#given)); then
    _describe command described || _files
else
    _files
fi
