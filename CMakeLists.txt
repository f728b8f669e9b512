cmake_minimum_required(VERSION 3.25)
project(vmfit VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "right sizes for KubeVirt and Kata VMs in Kubernetes pods")

option(VMFIT_TESTS "Build the tests" ON)
option(VMFIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VMFIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(VMFIT_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(VMFIT_UNITY "Compile the files of each folder as one unit" ON)

include(cmake/Compiler.cmake)
include(cmake/HtmlShell.cmake)
include(cmake/Layer.cmake)
include(cmake/ShippedCrds.cmake)

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.84 REQUIRED) # from which any thread may initialize it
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

# In dependency order. The build fails if a layer includes one that it does not use.
vmfit_layer(core/base PUBLIC fmt::fmt tl::expected)
vmfit_layer(core/manifest USES core/base PRIVATE Boost::headers PkgConfig::yaml)
vmfit_layer(core/api USES core/manifest PRIVATE Boost::headers)
vmfit_layer(core/kustomize USES core/api)
vmfit_layer(core/sizing USES core/api)
vmfit_layer(core/cluster USES core/sizing)
vmfit_layer(core/rules USES core/cluster)
vmfit_layer(core/resize USES core/rules)
vmfit_layer(core/rescue USES core/resize)
vmfit_layer(core/demand USES core/base)
vmfit_layer(core/autoscale USES core/demand core/resize)
vmfit_layer(core/admission USES core/resize)

vmfit_layer(query/render USES core/rules)
vmfit_layer(query/explain USES query/render)
vmfit_layer(query/check USES query/explain PRIVATE pugixml::pugixml)
vmfit_layer(query/fit USES query/render)
vmfit_layer(query/drain USES query/render)
vmfit_layer(query/diff USES query/render core/resize)
vmfit_layer(query/resize USES query/render core/resize)
vmfit_layer(query/top USES query/render)
vmfit_layer(query/advise USES core/demand core/resize query/fit query/top)
vmfit_layer(query/why USES query/render)
vmfit_layer(query/doctor USES query/render core/resize)

vmfit_layer(io/console USES query/render)
vmfit_layer(io/parallel USES io/console PUBLIC Threads::Threads)
vmfit_layer(io/kube USES core/api PUBLIC Threads::Threads PRIVATE CURL::libcurl OpenSSL::Crypto)
vmfit_layer(io/input USES core/kustomize io/kube io/parallel)
vmfit_layer(io/daemon USES core/sizing io/kube PRIVATE Boost::headers OpenSSL::SSL PkgConfig::prometheus)
vmfit_layer(io/monitoring USES io/daemon io/input query/advise)
vmfit_layer(io/doctor USES io/monitoring query/doctor PRIVATE OpenSSL::Crypto)
vmfit_layer(io/linux USES core/base)
vmfit_layer(io/launcher USES core/resize io/kube io/linux PRIVATE CURL::libcurl)

vmfit_layer(app/webhook USES core/admission io/daemon)
vmfit_layer(app/controller USES core/admission core/autoscale core/rescue io/daemon)
vmfit_layer(app/agent USES core/autoscale core/rescue io/daemon io/launcher)
vmfit_layer(app/cli
  USES app/agent app/controller app/webhook io/doctor
       query/check query/diff query/drain query/fit query/resize query/why
  PRIVATE CLI11::CLI11)

target_include_directories(vmfit_core_api SYSTEM PRIVATE ${TOMLPLUSPLUS_HEADERS})
target_include_directories(vmfit_io_launcher SYSTEM PRIVATE ${PROTOZERO_HEADERS})
vmfit_html_shell(${PROJECT_SOURCE_DIR}/src/query/render/html)
vmfit_shipped_crds(src/query/doctor/cluster_info.cpp)
set_source_files_properties(src/app/cli/command.cpp PROPERTIES COMPILE_DEFINITIONS VMFIT_VERSION="${PROJECT_VERSION}")

add_executable(vmfit src/app/main.cpp)
target_link_libraries(vmfit PRIVATE vmfit_app_cli)
add_custom_command(TARGET vmfit POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink vmfit kubectl-vmfit)

include(cmake/Install.cmake)

if(VMFIT_TESTS)
  add_subdirectory(tests)
endif()
