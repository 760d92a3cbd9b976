# Gives orrery::orrery, the shared library, orrery::orrery_static, and orrery::decoder for clients.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/orrery-targets.cmake")
