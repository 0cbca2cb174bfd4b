gs_add_test(view_unit SOURCES test_dlpack.c test_element.c test_overlap.c test_shape.c test_view.c)
if(TARGET view_unit)
  target_include_directories(view_unit SYSTEM PRIVATE ${GS_DLPACK_INCLUDE_DIR})
endif()
