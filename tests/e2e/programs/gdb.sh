# gdb runs a program to a breakpoint, shows the stack, and lets it finish.
# needs: gdb cc
cat >program.c <<'END'
static int twice(int number) { return 2 * number; }
int main(void) { return twice(21); }
END
cc -g -o program program.c
gdb -nx -batch -ex 'break twice' -ex run -ex backtrace -ex continue ./program 2>&1 | tee log
grep -q '^#0  twice (number=21)' log
grep -q '^#1 .* main ()' log
grep -q 'exited with code 052' log
