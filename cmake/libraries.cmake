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

find_package(Threads REQUIRED)
need_library(jansson jansson.h libjansson-dev)
need_library(md md5.h libmd-dev)
need_library(seccomp seccomp.h libseccomp-dev)

# Linking costs each process of a sandbox: about 0.05 ms for a small library, and 0.7 ms for libsystemd, on an AMD EPYC.
# So xxHash is compiled in, and the other two are opened when they are needed: see support/library.h.
need_headers(xxhash xxhash.h libxxhash-dev)
target_compile_definitions(xxhash INTERFACE XXH_INLINE_ALL)
need_headers(unwind libunwind.h libunwind-dev)
need_headers(z zlib.h zlib1g-dev)
need_headers(systemd systemd/sd-bus.h libsystemd-dev)
