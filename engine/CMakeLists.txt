target_sources(orrery_objects PRIVATE
  query/batch.c
  query/batch_pool.c
  query/copies.c
  query/query.c
  tick/fence.c
  tick/frame.c
  tick/interest.c
  tick/observer.c
  tick/schedule.c
  tick/transform.c
  backup.c
  check.c
  database.c
  inspect.c
  recovery.c
  reflect.c
  register.c)
