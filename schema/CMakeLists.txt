target_sources(orrery_objects PRIVATE
  catalog.c
  catalog_options.c
  catalog_rows.c
  changes.c
  codec.c
  convert.c
  field.c
  keys.c
  name.c
  plan.c
  record.c
  review.c
  schema.c
  sql.c
  type.c
  value.c)
