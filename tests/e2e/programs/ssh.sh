# A guest root runs an OpenSSH server, and a new user logs in with a terminal and copies a tree by rsync.
# needs: /usr/sbin/sshd ssh rsync
# flags: -u 0
ssh-keygen -q -t ed25519 -N '' -f /tmp/key
/usr/sbin/useradd --create-home visitor
install -D -o visitor /tmp/key.pub ~visitor/.ssh/authorized_keys
mkdir /run/sshd
/usr/sbin/sshd -f /dev/null -E /tmp/log -h /tmp/key -o ListenAddress=127.0.0.1 -o UsePAM=yes
printf 'BatchMode yes\nIdentityFile /tmp/key\nStrictHostKeyChecking no\n' >/tmp/settings
await ssh -F /tmp/settings visitor@127.0.0.1 true
[[ $(ssh -F /tmp/settings -tt visitor@127.0.0.1 tty) == /dev/pts/* ]]

mkdir tree && seq 10000 >tree/numbers && ln tree/numbers tree/hard && ln -s numbers tree/soft
rsync -aH -e 'ssh -F /tmp/settings' tree/ visitor@127.0.0.1:copy/
diff -r tree ~visitor/copy
[[ ~visitor/copy/hard -ef ~visitor/copy/numbers ]]
