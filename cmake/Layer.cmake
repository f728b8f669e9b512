# vmfit_layer(NAME link-arguments...): the library vmfit_NAME, from every source file under src/NAME.
function(vmfit_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(vmfit_${name} STATIC ${sources})
  target_include_directories(vmfit_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(vmfit_${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY VMFIT_LAYERS ${name})
endfunction()
