# Gives orrery::orrery, the shared library, orrery::orrery_static, and orrery::decoder for clients.
# A build with ORRERY_BUILD_CLUSTER also gives orrery::cluster and orrery::cluster_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/orrery-targets.cmake")
