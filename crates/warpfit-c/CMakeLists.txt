# Builds the C interface with cargo, and installs it with the headers, a CMake package and a pkg-config file.
cmake_minimum_required(VERSION 3.18)

get_filename_component(workspace "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(STRINGS "${workspace}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(warpfit VERSION ${version} LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "warpfit's C interface builds only on Linux")
endif()
find_program(WARPFIT_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT WARPFIT_CARGO)
  message(FATAL_ERROR "Building warpfit needs cargo, of Rust 1.88 or later. Its tarball and its wheel need no Rust.")
endif()
# The linker of the system, and not whatever goes with the compiler: lld lacks an option that we need.
find_program(WARPFIT_LD NAMES ld.bfd ld REQUIRED)

option(WARPFIT_COMMAND "Also build and install the warpfit command" OFF)
set(WARPFIT_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the libraries go, under the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(profile dev)
  set(built "${WARPFIT_TARGET_DIR}/debug")
else()
  set(profile release)
  set(built "${WARPFIT_TARGET_DIR}/release")
endif()
set(cargo_flags --quiet --locked --profile ${profile} --target-dir "${WARPFIT_TARGET_DIR}")
set(system_libraries pthread dl m)

# ---- The libraries ----

# Cargo knows what is out of date, so it always runs.
add_custom_target(warpfit_rust
  COMMAND "${WARPFIT_CARGO}" rustc ${cargo_flags} --package warpfit-c --crate-type staticlib
  BYPRODUCTS "${built}/libwarpfit_c.a"
  WORKING_DIRECTORY "${workspace}" USES_TERMINAL VERBATIM)

# Cargo's archive exports Rust's standard library, and so clashes with any other Rust library. This
# makes one object of what the headers' functions reach, and hides all else in it.
set(declarations "")
foreach(header include/warpfit/planner.h launcher/regions.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" text)
  string(APPEND declarations "${text}")
endforeach()
string(REGEX MATCHALL "warpfit_[a-z_]+\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "\\(" "")
list(TRANSFORM functions PREPEND "--require-defined=" OUTPUT_VARIABLE roots)
list(TRANSFORM functions PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE exports)
add_custom_command(OUTPUT warpfit.o
  COMMAND "${WARPFIT_LD}" -r --gc-sections --force-group-allocation --strip-debug ${roots}
          "${built}/libwarpfit_c.a" -o merged.o
  COMMAND "${CMAKE_OBJCOPY}" ${exports} --remove-section=.llvmbc --remove-section=.llvmcmd merged.o local.o
  COMMAND "${CMAKE_OBJCOPY}" --strip-unneeded local.o warpfit.o
  DEPENDS warpfit_rust "${built}/libwarpfit_c.a" VERBATIM)
add_custom_target(warpfit_object DEPENDS warpfit.o)

# A program in C never pulls in the launcher.
add_library(warpfit STATIC "${CMAKE_CURRENT_BINARY_DIR}/warpfit.o" launcher/launcher.cpp)
target_include_directories(warpfit PRIVATE include)
target_compile_options(warpfit PRIVATE -O2)
set_target_properties(warpfit PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
# It has another name, so that -lwarpfit never picks it.
add_library(warpfit_shared SHARED "${CMAKE_CURRENT_BINARY_DIR}/warpfit.o")
set_target_properties(warpfit_shared PROPERTIES EXPORT_NAME shared)
foreach(library warpfit warpfit_shared)
  add_dependencies(${library} warpfit_object)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
add_library(warpfit::warpfit ALIAS warpfit)
add_library(warpfit::shared ALIAS warpfit_shared)

# A target that links this compiles its HIP files as CUDA source.
add_library(warpfit_cuda_on_amd INTERFACE)
set_target_properties(warpfit_cuda_on_amd PROPERTIES EXPORT_NAME cuda_on_amd)
target_include_directories(warpfit_cuda_on_amd INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/warpfit/amd/toolkit>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/warpfit/amd/toolkit>")
target_compile_options(warpfit_cuda_on_amd INTERFACE "$<$<COMPILE_LANGUAGE:HIP>:SHELL:-include cuda_on_amd.h>")
add_library(warpfit::cuda_on_amd ALIAS warpfit_cuda_on_amd)

# ---- Installing ----

install(TARGETS warpfit warpfit_shared warpfit_cuda_on_amd EXPORT warpfit)

# The device headers are links into the crates that own them.
file(GLOB_RECURSE headers FOLLOW_SYMLINKS CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/include" include/*)
foreach(name IN LISTS headers)
  get_filename_component(folder "${name}" DIRECTORY)
  get_filename_component(original "include/${name}" REALPATH)
  install(FILES "${original}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/${folder}")
endforeach()
install(FILES "${workspace}/LICENSE-APACHE" "${workspace}/LICENSE-MIT" TYPE DOC)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/warpfit")
install(EXPORT warpfit NAMESPACE warpfit:: FILE warpfitConfig.cmake DESTINATION "${package}")
write_basic_package_version_file(warpfitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warpfitConfigVersion.cmake" DESTINATION "${package}")

# Its paths are relative to itself, so that an installed tree can move.
file(RELATIVE_PATH to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " -l" system_flags)
configure_file(warpfit.pc.in warpfit.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warpfit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(WARPFIT_COMMAND)
  add_custom_target(warpfit_command ALL
    COMMAND "${WARPFIT_CARGO}" build ${cargo_flags} --package warpfit-cli
    COMMAND "${CMAKE_OBJCOPY}" --strip-all "${built}/warpfit" "${CMAKE_CURRENT_BINARY_DIR}/command"
    WORKING_DIRECTORY "${workspace}" USES_TERMINAL VERBATIM)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/command" TYPE BIN RENAME warpfit)
endif()
