find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# One program for each layer that has tests: build/tests/unit_LAYER.
add_custom_target(unit_tests)
get_property(layers GLOBAL PROPERTY VMFIT_LAYERS)
foreach(layer IN LISTS layers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  if(sources)
    add_executable(unit_${layer} EXCLUDE_FROM_ALL ${sources})
    target_compile_options(unit_${layer} PRIVATE -O0)
    target_include_directories(unit_${layer} PRIVATE .)
    target_link_libraries(unit_${layer} PRIVATE vmfit_${layer} GTest::gmock GTest::gtest_main rapidcheck)
    add_dependencies(unit_tests unit_${layer})
  endif()
endforeach()

set_source_files_properties(unit/agent/launcher_test.cpp unit/plan/stored_test.cpp PROPERTIES
  COMPILE_DEFINITIONS VMFIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_subdirectory(fuzz)
