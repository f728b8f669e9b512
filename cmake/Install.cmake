include(GNUInstallDirs)

# Installs what the built program prints. That runs at install time, so that no build has to run it.
function(vmfit_install_output destination permissions)
  list(JOIN ARGN " " arguments)
  string(CONFIGURE [[
    set(file "@destination@")
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
    message(STATUS "Installing: $ENV{DESTDIR}${file}")
    execute_process(COMMAND "$<TARGET_FILE:vmfit>" @arguments@ OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE "$ENV{DESTDIR}${file}" "${text}")
    file(CHMOD "$ENV{DESTDIR}${file}" PERMISSIONS @permissions@)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${file}")
  ]] code @ONLY)
  install(CODE "${code}")
endfunction()

install(TARGETS vmfit)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-vmfit TYPE BIN)

block()
  set(read "OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ")
  set(run "${read} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE")
  set(share ${CMAKE_INSTALL_DATADIR})
  vmfit_install_output(${CMAKE_INSTALL_BINDIR}/kubectl_complete-vmfit "${run}" completion kubectl)
  vmfit_install_output(${share}/bash-completion/completions/vmfit "${read}" completion bash)
  vmfit_install_output(${share}/zsh/site-functions/_vmfit "${read}" completion zsh)
  vmfit_install_output(${share}/fish/vendor_completions.d/vmfit.fish "${read}" completion fish)
  vmfit_install_output(${CMAKE_INSTALL_MANDIR}/man1/vmfit.1 "${read}" man)
endblock()

install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/vmfit)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "vmfit maintainers <maintainers@vmfit.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${PROJECT_DESCRIPTION})
set(CPACK_PACKAGE_DESCRIPTION [[
A VM in a Kubernetes pod has three sizes that must agree: the guest's, the
pod's cgroup, and the memory lock limit. vmfit predicts them to the byte from
manifests or a cluster, says whether a VM will start, migrate and hotplug, and
why one died. It is also the plugin "kubectl vmfit".]])
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/FinishPackage.cmake)

# Go's names for the architectures, which krew and Debian share.
string(REPLACE x86_64 amd64 vmfit_architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 vmfit_architecture ${vmfit_architecture})
set(CPACK_PACKAGE_FILE_NAME vmfit-${PROJECT_VERSION}-linux-${vmfit_architecture})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.84)") # dpkg-shlibdeps sees only the functions, which are older
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_ENHANCES kubernetes-client)
include(CPack)
