cmake_minimum_required(VERSION 3.25)
project(vmfit VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "right sizes for KubeVirt and Kata VMs in Kubernetes pods")

option(VMFIT_TESTS "Build the tests" ON)
option(VMFIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VMFIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(VMFIT_FUZZ "Build the libFuzzer targets; needs Clang" OFF)

include(cmake/Compiler.cmake)
include(cmake/HtmlShell.cmake)
include(cmake/Layer.cmake)
include(cmake/ShippedCrds.cmake)

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp REQUIRED)
find_path(TOMLPLUSPLUS_HEADERS toml++/toml.h REQUIRED) # its headers alone: no library to ship
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)

# In dependency order. The build fails if a layer includes one that it does not link.
vmfit_layer(units PURE PUBLIC fmt::fmt tl::expected)

vmfit_layer(manifest PURE PUBLIC vmfit_units PRIVATE Boost::headers PkgConfig::yaml)

vmfit_layer(model PURE PUBLIC vmfit_manifest PRIVATE Boost::headers)
target_include_directories(vmfit_model SYSTEM PRIVATE ${TOMLPLUSPLUS_HEADERS})

vmfit_layer(sizing PURE PUBLIC vmfit_model)

vmfit_layer(checks PURE PUBLIC vmfit_sizing)

vmfit_layer(plan PURE PUBLIC vmfit_checks)

vmfit_layer(whatif PURE PUBLIC vmfit_checks)

vmfit_layer(fleet PURE PUBLIC vmfit_sizing)

vmfit_layer(diagnosis PURE PUBLIC vmfit_checks)

vmfit_layer(doctor PURE PUBLIC vmfit_plan)
vmfit_shipped_crds(src/doctor/definitions.cpp)

vmfit_layer(report PURE PUBLIC vmfit_diagnosis vmfit_doctor vmfit_fleet vmfit_plan vmfit_whatif PRIVATE pugixml::pugixml)
vmfit_html_shell(${PROJECT_SOURCE_DIR}/src/report/html)

vmfit_layer(kube PUBLIC vmfit_model Threads::Threads PRIVATE ${CMAKE_DL_LIBS} OpenSSL::Crypto)
target_include_directories(vmfit_kube SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

vmfit_layer(serve PUBLIC vmfit_kube PRIVATE Boost::headers OpenSSL::SSL PkgConfig::prometheus)

vmfit_layer(webhook PUBLIC vmfit_plan vmfit_serve)

vmfit_layer(controller PUBLIC vmfit_plan vmfit_serve)

vmfit_layer(agent PUBLIC vmfit_plan vmfit_serve)
target_include_directories(vmfit_agent SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${PROTOZERO_HEADERS})

vmfit_layer(cli PUBLIC vmfit_agent vmfit_controller vmfit_report vmfit_webhook PRIVATE CLI11::CLI11 OpenSSL::Crypto)
set_source_files_properties(src/cli/command.cpp PROPERTIES COMPILE_DEFINITIONS VMFIT_VERSION="${PROJECT_VERSION}")

add_executable(vmfit src/main.cpp)
target_link_libraries(vmfit PRIVATE vmfit_cli)
add_custom_command(TARGET vmfit POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink vmfit kubectl-vmfit)

include(cmake/Install.cmake)

if(VMFIT_TESTS)
  add_subdirectory(tests)
endif()
