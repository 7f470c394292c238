# Makes the target `name` for a library's headers, or says which package has them.
function(need_headers name header package)
    find_path(${name}_headers ${header})
    if(NOT ${name}_headers)
        message(FATAL_ERROR "${header} is missing: install ${package}, or let ./dev build do it")
    endif()
    add_library(${name} INTERFACE)
    target_include_directories(${name} SYSTEM INTERFACE ${${name}_headers})
endfunction()

# The same, and links the library.
function(need_library name header package)
    need_headers(${name} ${header} ${package})
    find_library(${name}_library ${name} REQUIRED)
    target_link_libraries(${name} INTERFACE ${${name}_library})
endfunction()

# The same, but takes the static library if the host has one.
function(embed_library name header package)
    find_library(${name}_archive lib${name}.a)
    if(AGENTSENTRY_EMBED_LIBRARIES AND ${name}_archive)
        need_headers(${name} ${header} ${package})
        target_link_libraries(${name} INTERFACE ${${name}_archive})
        target_link_options(${name} INTERFACE LINKER:--exclude-libs,lib${name}.a)
    else()
        need_library(${name} ${header} ${package})
    endif()
endfunction()

find_package(Threads REQUIRED)

# A shared library costs each process of a sandbox: about 0.1 ms for a small one, and 0.7 ms for libsystemd, on an AMD
# EPYC. So those that every run needs are part of the program.
option(AGENTSENTRY_EMBED_LIBRARIES "Link jansson and libmd statically, where the host has their archives" ON)
embed_library(jansson jansson.h libjansson-dev)
embed_library(md md5.h libmd-dev)
need_headers(xxhash xxhash.h libxxhash-dev)
target_compile_definitions(xxhash INTERFACE XXH_INLINE_ALL)

# The others are opened when they are needed: see support/library.h. Only the build's tools and tests link libseccomp.
need_library(seccomp seccomp.h libseccomp-dev)
need_headers(unwind libunwind.h libunwind-dev)
need_headers(zydis Zydis/Zydis.h libzydis-dev)
# Each minor version is a library, and a Debian package, of its own.
file(STRINGS ${zydis_headers}/Zydis/Zydis.h zydis_version REGEX "^#define ZYDIS_VERSION ")
string(REGEX MATCH "0x000([0-9])000([0-9])" zydis_version "${zydis_version}")
set(zydis_package libzydis${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
need_headers(z zlib.h zlib1g-dev)
need_headers(systemd systemd/sd-bus.h libsystemd-dev)
