# Valgrind, which loads its client and manages the address space by itself, finds a write past a block.
# needs: valgrind cc
cat >program.c <<'END'
#include <stdlib.h>
int main(void) { ((char *)malloc(8))[8] = 1; }
END
cc -g -w -o program program.c
valgrind ./program 2>&1 | tee log
grep -A1 'Invalid write of size 1' log | grep 'main (program.c:2)'
