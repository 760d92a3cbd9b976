target_sources(orrery_objects PRIVATE
  callback.c
  cpu.c
  error.c
  handle.c
  heap.c
  log.c
  map.c
  pool.c
  results.c
  sized.c
  skip_set.c
  sort.c
  stripes.c
  thread.c
  uuid.c
  vec.c
  version.c)
