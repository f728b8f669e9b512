# CPack runs this on the installed files, before it packs them.
execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/finish_package.py ${CPACK_GENERATOR} ${CPACK_TEMPORARY_DIRECTORY}
          ${CPACK_PACKAGE_VERSION} ${CPACK_PACKAGE_CONTACT}
  COMMAND_ERROR_IS_FATAL ANY)
