cmake_minimum_required(VERSION 3.22)
project(agentsentry VERSION 0.1.0 LANGUAGES C ASM)

option(AGENTSENTRY_WERROR "Treat warnings as errors" OFF)
option(AGENTSENTRY_SANITIZE "Build under ASan and UBSan, and check that the sentry ends with no live object" OFF)
option(BUILD_TESTING "Offer the tests, as the target `tests`" ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(cmake/flags.cmake)
include(cmake/libraries.cmake)

# One library for each layer. .ci/check-layers makes sure that includes point only this way.
function(add_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c ${name}/*.S)
    list(FILTER sources EXCLUDE REGEX "/(main\\.c|stub/.*)$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN} PRIVATE our_flags)
endfunction()

add_layer(base xxhash Threads::Threads)
add_layer(policy base jansson)
add_layer(support base policy jansson m)
add_layer(secrets base policy md)
add_layer(store base)
add_layer(copy base)
add_layer(state support secrets)
add_layer(platform base zydis)
add_layer(gofer base policy secrets store)
add_layer(sentry base policy store copy platform gofer md)
add_layer(syscalls base sentry)
add_layer(settings state syscalls)
add_layer(review state store md z)
add_layer(launcher settings review gofer systemd unwind)
add_layer(cli launcher)

include(cmake/generated.cmake)

add_executable(agentsentry cli/main.c)
add_executable(agentsentry-oci cli/oci/main.c)
set(programs agentsentry agentsentry-oci)
foreach(program ${programs})
    target_link_libraries(${program} PRIVATE cli built_filters our_flags)
    # So that a backtrace can name functions without opening a file.
    set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

include(cmake/install.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
