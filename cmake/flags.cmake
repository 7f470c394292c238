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
target_link_options(our_flags INTERFACE -pie LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)

if(AGENTSENTRY_SANITIZE)
    target_compile_options(our_flags INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(our_flags INTERFACE -fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    target_compile_options(our_flags INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
