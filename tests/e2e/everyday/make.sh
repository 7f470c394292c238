# shellcheck shell=bash
for n in 1 2 3; do echo "int f$n(void) { return $n; }" >f$n.c; done
printf '#include <stdio.h>\nint f1(), f2(), f3();\nint main() { printf("%%d", f1() + f2() + f3()); }\n' >main.c
echo 'main: main.o f1.o f2.o f3.o' >Makefile
make -s -j2
[[ $(./main) == 6 ]]
