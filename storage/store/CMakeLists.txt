target_sources(orrery_objects PRIVATE
  checkpoint.c
  copy.c
  edits.c
  env.c
  folder.c
  format.c
  piece.c
  read.c
  store.c
  update.c
  walk.c
  writer.c
)
