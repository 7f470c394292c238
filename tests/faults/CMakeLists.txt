# Whole sandboxes in which something has gone wrong. Each program is the product, with a few functions wrapped.
set(confine ${PROJECT_SOURCE_DIR}/tests/fuzz/confine ${CMAKE_CURRENT_BINARY_DIR})

add_executable(subverted_sentry subverted_sentry.c)
target_link_libraries(subverted_sentry PRIVATE fuzz_support)
target_link_options(subverted_sentry PRIVATE LINKER:--wrap=confine_sentry,--wrap=sys_sync)
set(platforms notify ptrace)
set(gofers "file gofer" "net gofer")
foreach(platform gofer IN ZIP_LISTS platforms gofers)
    set(name subverted_sentry.${platform})
    set(program $<TARGET_FILE:subverted_sentry> ${platform})
    add_test(NAME ${name} COMMAND ${confine} -- ${program} ${gofer})
    add_test(NAME ${name}.landlock_only COMMAND ${confine} --disable-userns -- ${program} launcher)
    set_tests_properties(${name} ${name}.landlock_only PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()

add_executable(failing_allocations failing_allocations.c)
target_link_libraries(failing_allocations PRIVATE fuzz_support failing_wrappers)
add_test(NAME failing_allocations.sample COMMAND ${confine} -- $<TARGET_FILE:failing_allocations> 37)
set_tests_properties(failing_allocations.sample PROPERTIES TIMEOUT 300)

add_dependencies(tests subverted_sentry failing_allocations)
