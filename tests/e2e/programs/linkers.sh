# CMake and Ninja build through ccache and mold, and an instrumented program writes its counts.
# needs: ccache mold ninja cmake
export CCACHE_DIR=$HOME/ccache
echo 'int main(void) { return 0; }' >main.c
printf 'cmake_minimum_required(VERSION 3.13)\nproject(sample C)\nadd_executable(main main.c)\n' >CMakeLists.txt
cmake -G Ninja -B build -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold
ninja -C build
build/main
[[ $(ninja -C build) == *'no work to do'* ]]
gcc -fuse-ld=gold -fsanitize=undefined --coverage main.c
./a.out
test -s ./*.gcda
