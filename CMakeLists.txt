cmake_minimum_required(VERSION 3.21)
project(gsearch VERSION 0.1.0 DESCRIPTION "Fast, exact similarity search" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(CMakeDependentOption)
include(GNUInstallDirs)

option(GSEARCH_CUDA "Build the CUDA module when nvcc is found" ON)
option(GSEARCH_PYTHON_PACKAGE "Build the Python package into the build tree; it needs nanobind" OFF)
cmake_dependent_option(GSEARCH_TESTS "Build the tests" ON "PROJECT_IS_TOP_LEVEL;NOT SKBUILD" OFF)

# The build tree has the shape of the installed one, so that a module is found the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/dependencies.cmake)
include(cmake/parts.cmake)
include(cmake/openblas.cmake)
include(cmake/libraries.cmake)
include(cmake/install.cmake)

add_subdirectory(src/base)
add_subdirectory(src/view)
add_subdirectory(src/expr)
add_subdirectory(src/backend)
add_subdirectory(cpu)
add_subdirectory(cpu/ops)
add_subdirectory(gpu)
add_subdirectory(src/tensor)
add_subdirectory(src/index)
add_subdirectory(src/io)
add_subdirectory(bench)
add_subdirectory(src/server)
add_subdirectory(src/cli)

if(SKBUILD OR GSEARCH_PYTHON_PACKAGE)
  add_subdirectory(python)
endif()

if(GSEARCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
