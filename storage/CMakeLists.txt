add_subdirectory(store)
target_sources(orrery_objects PRIVATE
  archetypes.c
  axes.c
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

# Lets a loop that divides under a condition be vectorised. It changes no result.
set_source_files_properties(axes.c TARGET_DIRECTORY orrery_objects
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
