# find_package(gsearch) gives gsearch::gsearch, the shared library, and gsearch::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/gsearch-targets.cmake)
