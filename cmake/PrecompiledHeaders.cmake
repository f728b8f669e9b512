# Parses the standard headers that nearly every file needs once, for all layers. That would hide a missing #include,
# so it is off in a build that starts out with the tests.
if(VMFIT_TESTS)
  set(precompile OFF)
else()
  set(precompile ON)
endif()
option(VMFIT_PRECOMPILE "Precompile the standard headers" ${precompile})

if(VMFIT_PRECOMPILE)
  get_property(layers GLOBAL PROPERTY VMFIT_LAYERS)
  target_precompile_headers(vmfit_core_base PRIVATE
    <algorithm> <array> <chrono> <condition_variable> <functional> <map> <memory> <mutex> <optional> <set> <span>
    <string> <thread> <unordered_map> <variant> <vector> <fmt/format.h> <tl/expected.hpp>)
  foreach(layer IN LISTS layers)
    string(MAKE_C_IDENTIFIER vmfit_${layer} target)
    if(NOT layer STREQUAL core/base)
      target_precompile_headers(${target} REUSE_FROM vmfit_core_base)
    endif()
    if(CCACHE) # which otherwise caches nothing that uses a precompiled header
      set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
        env CCACHE_SLOPPINESS=pch_defines,time_macros ${CMAKE_CXX_COMPILER_LAUNCHER})
    endif()
  endforeach()
endif()
