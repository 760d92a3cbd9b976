# The client's decoder. It links nothing, and clients may as well copy its two files.
# A project may also add this folder by itself.
enable_language(C)
add_library(orrery_decoder STATIC orrery_decoder.c)
add_library(orrery::decoder ALIAS orrery_decoder)
set_target_properties(orrery_decoder PROPERTIES
  C_STANDARD 99 POSITION_INDEPENDENT_CODE ON EXPORT_NAME decoder
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(orrery_decoder PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
