# vmfit_layer(NAME [PURE] link-arguments...): the library vmfit_NAME, from every source file under src/NAME.
# It may include only the layers that it links, and theirs. A pure one touches no file, socket, clock or environment.
function(vmfit_layer name)
  cmake_parse_arguments(layer PURE "" "" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(vmfit_${name} STATIC ${sources})
  target_include_directories(vmfit_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(vmfit_${name} ${layer_UNPARSED_ARGUMENTS})

  get_property(earlier GLOBAL PROPERTY VMFIT_LAYERS)
  set(allowed "")
  foreach(link IN LISTS layer_UNPARSED_ARGUMENTS)
    if(NOT link MATCHES "^vmfit_(.+)")
      continue()
    elseif(NOT CMAKE_MATCH_1 IN_LIST earlier)
      message(FATAL_ERROR "Layer ${name} links ${CMAKE_MATCH_1}, which is not declared above it.")
    endif()
    get_target_property(pure ${link} VMFIT_PURE)
    if(layer_PURE AND NOT pure)
      message(FATAL_ERROR "Layer ${name} does no I/O, but links ${CMAKE_MATCH_1}, which does.")
    endif()
    get_target_property(inherited ${link} VMFIT_ALLOWED)
    list(APPEND allowed ${CMAKE_MATCH_1} ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(vmfit_${name} PROPERTIES VMFIT_ALLOWED "${allowed}" VMFIT_PURE ${layer_PURE})
  set_property(GLOBAL APPEND PROPERTY VMFIT_LAYERS ${name})

  # Every layer sees all of src/, so the compiler would not object.
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${folder}/*.h)
  list(JOIN allowed "," allowed)
  set(check ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayer.cmake)
  set(stamp ${PROJECT_BINARY_DIR}/layer-${name}.checked)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/src -DLAYER=${name} -DALLOWED=${allowed} -DPURE=${layer_PURE}
            -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${sources} ${headers} ${check}
    COMMENT "Checking what layer ${name} includes"
    VERBATIM)
  target_sources(vmfit_${name} PRIVATE ${stamp})
endfunction()
