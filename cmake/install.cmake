# What `cmake --install` installs, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

function(install_program name)
    set(page ${CMAKE_BINARY_DIR}/${name}.1.gz)
    add_custom_command(OUTPUT ${page} DEPENDS ${name} COMMAND ${name} __manual >${name}.1 COMMAND gzip -9nf ${name}.1)
    add_custom_target(${name}-man ALL DEPENDS ${page})
    install(TARGETS ${name})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${packaging}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${name})
endfunction()

install_program(agentsentry)
install_program(agentsentry-oci)
install(FILES ${packaging}/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _agentsentry)
install(FILES LICENSE TYPE DOC RENAME copyright)
# The licences of the libraries that are part of the program ask for their notices.
foreach(package libjansson-dev libmd-dev libxxhash-dev)
    get_filename_component(notice /usr/share/doc/${package}/copyright REALPATH)
    install(FILES ${notice} TYPE DOC RENAME copyright.${package} OPTIONAL)
endforeach()
install(DIRECTORY docs deploy TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The agentsentry project" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox for AI agents, on a Linux kernel in user space")
set(CPACK_PACKAGE_DESCRIPTION "Runs commands without privileges and holds their changes for review.
Includes an OCI runtime for Docker, Podman and Kubernetes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened with dlopen(), which dpkg-shlibdeps does not see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libseccomp2, zlib1g, ${zydis_package}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libsystemd0)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "docker.io | podman | containerd")
include(CPack)
