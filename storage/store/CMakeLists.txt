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

# xxHash has its choice of vector instructions only if it was built with it.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::ORRERY_NEEDS)
check_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h ORRERY_XXH_DISPATCH)
if(ORRERY_XXH_DISPATCH)
  target_compile_definitions(orrery_objects PRIVATE ORR_XXH_DISPATCH)
endif()
