# vim edits a file in a tmux pane, driven by keys.
# needs: tmux vim
shows() { tmux capture-pane -p | grep -q "$1"; }

echo 'first line' >note
tmux new-session -d -x 80 -y 24 vim -N -u NONE note
await shows 'first line'
tmux send-keys o 'second line'
await shows 'second line'
tmux send-keys C-o :wq Enter
await grep -q second note
[[ $(<note) == $'first line\nsecond line' ]]
