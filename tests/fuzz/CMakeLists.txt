# Each NAME.cpp here is the program fuzz_NAME, linked to the layers whose headers it includes.
# Other builds get an object library that nothing builds, so that clang-tidy knows the file.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  if(VMFIT_FUZZ)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  file(STRINGS ${source} used REGEX "^#include \"[a-z]+/")
  list(TRANSFORM used REPLACE "^#include \"([a-z]+)/.*" "vmfit_\\1")
  target_link_libraries(fuzz_${name} PRIVATE ${used})
endforeach()
