gs_add_part(gs_view check.c derive.c dtype.c loop.c make.c overlap.c shape.c)

find_path(GS_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
mark_as_advanced(GS_DLPACK_INCLUDE_DIR)
if(NOT GS_DLPACK_INCLUDE_DIR)
  message(FATAL_ERROR "gsearch cannot be built: dlpack/dlpack.h was not found "
                      "(on Debian, install libdlpack-dev)")
endif()
gs_add_part(gs_view_dlpack dlpack.c)
target_include_directories(gs_view_dlpack SYSTEM PRIVATE ${GS_DLPACK_INCLUDE_DIR})
