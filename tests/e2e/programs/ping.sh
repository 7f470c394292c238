# ping reaches the sandbox itself.
# needs: ping
[[ $(ping -c 1 127.0.0.1 2>&1) == PING*'1 received'* ]]
[[ $(ping -c 1 ::1 2>&1) == PING*'1 received'* ]]
