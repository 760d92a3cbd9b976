target_sources(orrery_objects PRIVATE
  grid/grid.c
  grid/kernels/avx2_2d.c
  grid/kernels/avx2_3d.c
  grid/kernels/avx512_2d.c
  grid/kernels/avx512_3d.c
  grid/kernels/portable_2d.c
  grid/kernels/portable_3d.c
  grid/layout.c
  pose/axes.c
  pose/pose.c
  pose/update_avx2.c
  pose/update_avx512.c
  pose/update_portable.c
  shapes/exact_frustum.c
  shapes/exact_sweep.c
  shapes/exact_turned.c
  shapes/probe.c
  shapes/shape.c
  shapes/slabs.c
  tree/clearance.c
  tree/inspect.c
  tree/kernels/avx2_2d.c
  tree/kernels/avx2_3d.c
  tree/kernels/avx512_2d.c
  tree/kernels/avx512_3d.c
  tree/kernels/portable_2d.c
  tree/kernels/portable_3d.c
  tree/journal.c
  tree/load.c
  tree/maintain.c
  tree/measure.c
  tree/memo.c
  tree/nodes.c
  tree/notes.c
  tree/pack.c
  tree/repack.c
  tree/rows.c
  tree/rtree.c
  tree/search.c
  tree/shape_set.c
  tree/shrink.c
  tree/survey.c
  tree/tile.c
  tree/walk.c
  grid_cache.c
  grids.c
  join.c
  join_crowd.c
  join_exact.c
  join_lists.c
  spatial_index.c)

# Lets a loop that divides under a condition be vectorised. It changes no result.
set_source_files_properties(pose/axes.c TARGET_DIRECTORY orrery_objects
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
