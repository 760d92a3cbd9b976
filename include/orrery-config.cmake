# Gives orrery::orrery, the shared library, orrery::orrery_static, and orrery::decoder for clients.
# Where the cluster library is installed, it also gives orrery::cluster and orrery::cluster_static.
# The components that can be required are `cluster` and `decoder`.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/orrery-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/orrery-cluster-targets.cmake" OPTIONAL)

foreach(orrery_part ${orrery_FIND_COMPONENTS})
  set(orrery_${orrery_part}_FOUND FALSE)
  if(TARGET orrery::${orrery_part})
    set(orrery_${orrery_part}_FOUND TRUE)
  elseif(orrery_FIND_REQUIRED_${orrery_part})
    set(orrery_FOUND FALSE)
    set(orrery_NOT_FOUND_MESSAGE "Orrery has no component ${orrery_part}.")
    if(orrery_part STREQUAL "cluster")
      string(CONCAT orrery_NOT_FOUND_MESSAGE "The cluster library is not installed. It is in the "
        "package orrery-cluster, or in a build with -DORRERY_BUILD_CLUSTER=ON.")
    endif()
  endif()
endforeach()
unset(orrery_part)
