# `cmake --build DIR --target tests` builds the C tests, and `ctest` runs them.
find_library(cmocka_library cmocka)
if(NOT cmocka_library)
    message(STATUS "cmocka is missing (libcmocka-dev), so the tests are left out")
    return()
endif()
# cmocka 2 deprecates assertions whose successors cmocka 1 lacks.
add_compile_definitions(CMOCKA_DISABLE_DEPRECATION_WARNINGS)
add_custom_target(tests DEPENDS ${programs} agentsentry-man agentsentry-oci-man)

# A syscall test is never sanitized itself: it is the guest.
file(GLOB support CONFIGURE_DEPENDS syscalls/support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC warnings ${cmocka_library} Threads::Threads m)

file(GLOB sources CONFIGURE_DEPENDS syscalls/*.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} PRIVATE test_support)
    # These tests pass bad arguments on purpose.
    target_compile_options(test_${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
    add_dependencies(tests test_${name})

    set(run ${CMAKE_CURRENT_SOURCE_DIR}/run-syscall-test $<TARGET_FILE:test_${name}>)
    add_test(NAME ${name}.host COMMAND ${run})
    foreach(platform notify ptrace)
        add_test(NAME ${name}.${platform} COMMAND ${run} $<TARGET_FILE:agentsentry> --platform ${platform})
    endforeach()
    add_test(NAME ${name}.no-fast-path COMMAND ${run} $<TARGET_FILE:agentsentry> --no-fast-path)
    set_tests_properties(${name}.host ${name}.notify ${name}.ptrace ${name}.no-fast-path PROPERTIES TIMEOUT 120)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(unit_${name} ${source})
    target_link_libraries(unit_${name} PRIVATE cli built_filters our_flags ${cmocka_library})
    add_dependencies(tests unit_${name})
    add_test(NAME ${name}.unit COMMAND unit_${name})
    set_tests_properties(${name}.unit PROPERTIES TIMEOUT 120)
endforeach()

add_subdirectory(fuzz)
add_subdirectory(faults)
