# Puts the chart's CRDs into shipped_crds.h, for `source` alone. `vmfit doctor` holds a cluster's against them.
function(vmfit_shipped_crds source)
  file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/helm/vmfit/crds/*.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path IN LISTS paths)
    file(READ ${path} text)
    string(APPEND texts "R\"crd(${text})crd\",\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/shipped_crds.h @ONLY CONTENT
    "#pragma once\n#include <array>\nconstexpr std::array kShippedCrds{\n@texts@};\n")
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()
