target_sources(orrery_objects PRIVATE
  cpu.c
  error.c
  heap.c
  map.c
  pool.c
  results.c
  sized.c
  sort.c
  thread.c
  vec.c
  version.c)
