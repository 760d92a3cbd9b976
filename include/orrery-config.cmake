# Gives orrery::orrery, the shared library, and orrery::orrery_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/orrery-targets.cmake")
