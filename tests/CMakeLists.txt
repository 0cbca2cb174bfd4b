include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

foreach(folder support base view expr backend cpu tensor index index/file conformance simt gpu io
               bench cli server install python)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
