# An OpenSSH server forwards a port, through which rsync copies a tree.
# needs: /usr/sbin/sshd ssh rsync
ssh-keygen -q -t ed25519 -N '' -f key
/usr/sbin/sshd -D -e -f /dev/null -h "$PWD/key" -o ListenAddress=127.0.0.1:2222 -o PidFile=none -o StrictModes=no \
    -o AuthorizedKeysFile="$PWD/key.pub" &
mkdir tree && seq 10000 >tree/numbers && ln tree/numbers tree/hard && ln -s numbers tree/soft
printf 'use chroot = no\n[tree]\npath = %s/tree\n' "$PWD" >rsyncd.conf
rsync --daemon --config rsyncd.conf --address 127.0.0.1 --port 8873
await ssh -fN -i key -p 2222 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -L 8874:127.0.0.1:8873 127.0.0.1
await rsync -aH rsync://127.0.0.1:8874/tree/ copy/
diff -r tree copy
[[ copy/hard -ef copy/numbers ]]
