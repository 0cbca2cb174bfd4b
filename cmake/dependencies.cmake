# Finds compilers and libraries. It needs no pkg-config, so CMAKE_PREFIX_PATH alone can supply them.
include(CheckLanguage)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# gs_find_library(<target> HEADER <file> NAMES <library>... PACKAGE <Debian package>
#                 [SUFFIXES <include subfolder>...] [REQUIRED | WITHOUT <what is lost>])
#
# Defines the imported <target> if the library is there. Otherwise it says what to install.
function(gs_find_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg REQUIRED "HEADER;PACKAGE;WITHOUT" "NAMES;SUFFIXES")
  if(TARGET ${target})
    return()
  endif()
  string(TOUPPER ${target} key)
  find_path(${key}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${arg_SUFFIXES})
  find_library(${key}_LIBRARY NAMES ${arg_NAMES})
  mark_as_advanced(${key}_INCLUDE_DIR ${key}_LIBRARY)
  list(GET arg_NAMES 0 name)
  set(missing "lib${name} or ${arg_HEADER} was not found (on Debian, install ${arg_PACKAGE})")
  if(${key}_INCLUDE_DIR AND ${key}_LIBRARY)
    add_library(${target} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${${key}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${key}_INCLUDE_DIR})
  elseif(arg_REQUIRED)
    message(FATAL_ERROR "gsearch cannot be built: ${missing}")
  else()
    gs_note_missing("${arg_WITHOUT}" "${missing}")
  endif()
endfunction()

option(GSEARCH_COMPLETE "Fail when an optional library or test tool is missing" OFF)

function(gs_note_missing feature reason)
  if(GSEARCH_COMPLETE)
    message(SEND_ERROR "gsearch cannot have ${feature}: ${reason}")
  else()
    message(STATUS "gsearch: building without ${feature}: ${reason}")
  endif()
endfunction()

gs_find_library(gs_xxhash HEADER xxhash.h NAMES xxhash PACKAGE libxxhash-dev REQUIRED)

check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()

# GS_HAVE_CUDA says whether gpu/ can be compiled for a real device.
set(GS_HAVE_CUDA FALSE)
if(GSEARCH_CUDA)
  set(architectures "90-real;75-virtual")
  if(DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(architectures "${CMAKE_CUDA_ARCHITECTURES}")
  elseif(DEFINED ENV{CUDAARCHS})
    set(architectures "$ENV{CUDAARCHS}")
  endif()
  find_package(CUDAToolkit 12.8 QUIET)
  if(CUDAToolkit_FOUND AND TARGET CUDA::cublas AND CMAKE_CXX_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "CUDA compiler")
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
    enable_language(CUDA)
    set(GS_HAVE_CUDA TRUE)
  else()
    message(STATUS "gsearch: building without the CUDA module: "
                   "it needs a C++ compiler and CUDA Toolkit 12.8 or later, with cuBLAS")
  endif()
endif()
