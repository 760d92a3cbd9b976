target_sources(orrery_objects PRIVATE
  disk/appender.c
  disk/archive.c
  disk/base.c
  disk/checkpoint.c
  disk/checkpointer.c
  disk/cursor.c
  disk/data_file.c
  disk/file.c
  disk/folder.c
  disk/format.c
  disk/lmdb_file.c
  disk/new_file.c
  disk/old_writer.c
  disk/reader.c
  disk/record.c
  disk/segment.c
  disk/segments.c
  disk/store.c
  disk/tip.c
  disk/update.c
  disk/walk.c
  disk/writer.c
  disk/writer_lock.c
  rows/archetypes.c
  rows/btree.c
  rows/column.c
  rows/component.c
  rows/field_index.c
  rows/gaps.c
  rows/id_block.c
  rows/ids.c
  rows/index_key.c
  rows/link_room.c
  rows/links.c
  rows/list.c
  rows/list_pool.c
  rows/private_index.c
  rows/reference_index.c
  rows/slots.c
  rows/table.c
  rows/world.c
  rows/world_check.c
  rows/world_hash.c
  fenced.c
  fenced_read.c
  image_load.c
  image_save.c
  migrate.c)

# xxHash has its choice of vector instructions only if it was built with it.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::ORRERY_NEEDS)
check_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h ORRERY_XXH_DISPATCH)
if(ORRERY_XXH_DISPATCH)
  target_compile_definitions(orrery_objects PRIVATE ORR_XXH_DISPATCH)
endif()
