cmake_minimum_required(VERSION 3.21)
project(gsearch VERSION 0.1.0 DESCRIPTION "Fast, exact similarity search" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(Threads REQUIRED)
include(cmake/parts.cmake)

add_subdirectory(src/base)

get_property(objects GLOBAL PROPERTY GS_OBJECTS)
add_library(gsearch SHARED ${objects})
add_library(gsearch_static STATIC ${objects})
foreach(library gsearch gsearch_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
