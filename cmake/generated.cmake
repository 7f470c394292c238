# What is built into the programs: the stub's image, the report's page, and the compiled seccomp filters.
file(GLOB stub_sources CONFIGURE_DEPENDS platform/x86_64/stub/*.S platform/stub/*.c)
set(stub_script ${PROJECT_SOURCE_DIR}/platform/x86_64/stub/stub.ld)
add_executable(stub ${stub_sources})
target_link_libraries(stub PRIVATE warnings)
target_compile_options(stub PRIVATE -O2 -Wframe-larger-than=512 -fPIE -ffreestanding -mgeneral-regs-only -fno-stack-protector -fcf-protection=none
    -fno-asynchronous-unwind-tables -fno-jump-tables -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(stub PRIVATE -nostdlib -static-pie -s -T ${stub_script} LINKER:--build-id=none)
set_target_properties(stub PROPERTIES LINK_DEPENDS ${stub_script})

add_dependencies(platform stub)
set_source_files_properties(platform/x86_64/stub_image.S PROPERTIES
    COMPILE_DEFINITIONS STUB_FILE="${PROJECT_BINARY_DIR}/stub" OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/stub)

file(READ cli/report/page.css STYLE)
file(READ cli/report/page.js SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cli/report/page.css cli/report/page.js)
configure_file(cli/report/page.html page.html @ONLY)
set_source_files_properties(cli/report/template.S PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/page.html)

add_executable(export-filters cmake/export_filters.c)
target_link_libraries(export-filters PRIVATE syscalls gofer seccomp our_flags)
add_custom_command(OUTPUT built_filters.c COMMAND export-filters built_filters.c DEPENDS export-filters)
add_library(built_filters STATIC ${PROJECT_BINARY_DIR}/built_filters.c)
target_link_libraries(built_filters PRIVATE our_flags)
target_link_libraries(launcher PUBLIC built_filters)
