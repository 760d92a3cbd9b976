target_sources(orrery_objects PRIVATE
  backup.c
  batch.c
  batch_pool.c
  check.c
  copies.c
  database.c
  fence.c
  frame.c
  inspect.c
  interest.c
  observer.c
  query.c
  recovery.c
  reflect.c
  register.c
  schedule.c
  transform.c)
