include(GNUInstallDirs)
install(TARGETS agentsentry agentsentry-oci)
