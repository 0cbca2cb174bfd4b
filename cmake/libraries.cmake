# The shared and the static libgsearch. gs_add_part gives them their code.
add_library(gsearch SHARED)
add_library(gsearch_static STATIC)
add_library(gsearch::gsearch ALIAS gsearch)
add_library(gsearch::static ALIAS gsearch_static)

foreach(library gsearch gsearch_static)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Our own programs get the private OpenBLAS with either library. Once installed, the static one
  # leaves the choice to its user.
  target_link_libraries(${library} PRIVATE
    $<BUILD_INTERFACE:gs_blas_link> $<INSTALL_INTERFACE:openblas>
    $<BUILD_INTERFACE:gs_xxhash> $<INSTALL_INTERFACE:xxhash>
    Threads::Threads m ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME gsearch LINKER_LANGUAGE C)
endforeach()
set_target_properties(gsearch_static PROPERTIES EXPORT_NAME static)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(gsearch PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
# nodelete: the pool's threads run this library's code for as long as the process lives.
target_link_options(gsearch PRIVATE
  LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL LINKER:--as-needed
  LINKER:-z,nodelete LINKER:-z,noexecstack)
if(GSEARCH_SANITIZE)
  target_link_options(gsearch PRIVATE -fsanitize=${GSEARCH_SANITIZE})
endif()
