add_subdirectory(store)
target_sources(orrery_objects PRIVATE
  archetypes.c
  btree.c
  component.c
  field_index.c
  ids.c
  image_load.c
  image_save.c
  key.c
  links.c
  migrate.c
  pose.c
  survey.c
  table.c
  world.c)
