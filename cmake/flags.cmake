# `warnings` is for all our C. `our_flags` adds hardening or the sanitizers, for the product and its unit tests.
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

add_library(warnings INTERFACE)
target_include_directories(warnings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(warnings INTERFACE _GNU_SOURCE AGENTSENTRY_VERSION="${PROJECT_VERSION}")
target_compile_options(warnings INTERFACE
    -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
    -Wno-unused-parameter -Wno-missing-field-initializers $<$<BOOL:${AGENTSENTRY_WERROR}>:-Werror>)

add_library(our_flags INTERFACE)
target_link_libraries(our_flags INTERFACE warnings)
# The kernel's structures are read through more than one type. Fibers switch stacks by hand, which a shadow stack forbids.
target_compile_options(our_flags INTERFACE
    -fPIE -fno-strict-aliasing -fstack-protector-strong -fstack-clash-protection -fcf-protection=branch)
target_link_options(our_flags INTERFACE -pie -static-libgcc LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)

option(AGENTSENTRY_FUZZ "With clang: link tests/fuzz to libFuzzer, under the sanitizers" OFF)
set(AGENTSENTRY_COVERAGE "" CACHE PATH "With clang: count the lines that run, in files in this folder")
if((AGENTSENTRY_FUZZ OR AGENTSENTRY_COVERAGE) AND NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    message(FATAL_ERROR "fuzzing and coverage need clang: add -DCMAKE_C_COMPILER=clang, in a new build folder")
endif()

if(AGENTSENTRY_FUZZ)
    target_compile_options(our_flags INTERFACE -O1 -fno-omit-frame-pointer -fsanitize=fuzzer-no-link)
endif()

# A confined process could not write its counters out, and most of ours are killed. So the counters are a shared
# mapping of the file ("%c"), made at start-up and inherited by each fork.
if(AGENTSENTRY_COVERAGE)
    set(profile -fprofile-instr-generate=${AGENTSENTRY_COVERAGE}/%c%m.profraw)
    target_compile_options(our_flags INTERFACE
        ${profile} -fcoverage-mapping -fprofile-update=atomic "SHELL:-mllvm -runtime-counter-relocation")
    target_link_options(our_flags INTERFACE ${profile})
endif()

if(AGENTSENTRY_SANITIZE OR AGENTSENTRY_FUZZ)
    # gcc defines this itself.
    target_compile_definitions(our_flags INTERFACE $<$<C_COMPILER_ID:Clang>:__SANITIZE_ADDRESS__>)
    target_compile_options(our_flags INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all)
    # Clang counts NULL + 0 as an overflow, which any walk over an empty array has. gcc checks for the real ones.
    target_compile_options(our_flags INTERFACE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
    target_link_options(our_flags INTERFACE -fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    target_compile_options(our_flags INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
