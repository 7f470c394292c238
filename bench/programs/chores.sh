#!/bin/sh
# chores.sh FOLDER: small edits and searches on copies of Python files, with BusyBox for the shell and every tool.
set -eu
out=$(busybox mktemp -d)
busybox tar -C "$1" -cf - asyncio email json unittest xml | busybox tar -C "$out" -xof -
for file in "$out"/asyncio/*.py "$out"/email/*.py; do
    busybox sed -i 's/self/this/g' "$file"
    busybox grep 'def ' "$file" | busybox sort >>"$out/functions"
done
count=0
while read -r _; do count=$((count + 1)); done <"$out/functions"
echo "$count"
busybox find "$1" -name '*.py' | busybox wc -l
busybox rm -rf "$out"
