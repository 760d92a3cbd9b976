# orrery_fuzzer(NAME SOURCE...) makes fuzz_NAME. Those that read text start from seeds/NAME.
function(orrery_fuzzer name)
  add_executable(fuzz_${name} ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  target_link_libraries(fuzz_${name} PRIVATE orrery_shell_parts orrery_decoder PkgConfig::ORRERY_NEEDS)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

if(NOT CMAKE_C_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "ORRERY_BUILD_FUZZERS needs clang, for libFuzzer")
endif()
target_compile_options(orrery_objects PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(orrery_decoder PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(orrery_shell_parts PUBLIC -fsanitize=fuzzer-no-link)
# Paths through these are not worth exploring, and tracing their loops over bits takes long.
set_source_files_properties(
  ../support/acknowledgement_trial.c ../support/decoder_trial.c ../support/wire_writer.c
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
add_custom_target(fuzzers)

orrery_fuzzer(record fuzz_record.c stored.c)
orrery_fuzzer(block fuzz_block.c stored.c)
orrery_fuzzer(parcel fuzz_parcel.c stored.c ../support/parcel_trial.c ../support/town_schema.c)
orrery_fuzzer(decoder fuzz_decoder.c stored.c
  ../support/decoder_trial.c ../support/wire_sample.c ../support/wire_writer.c)
orrery_fuzzer(acknowledgement fuzz_acknowledgement.c
  ../support/acknowledgement_trial.c ../support/wire_writer.c)
orrery_fuzzer(command fuzz_command.c)
orrery_fuzzer(value fuzz_value.c)
orrery_fuzzer(schema fuzz_schema.c)
orrery_fuzzer(csv fuzz_import.c)
orrery_fuzzer(json fuzz_import.c)
target_compile_definitions(fuzz_csv PRIVATE FUZZ_FORMAT=FORMAT_CSV)
target_compile_definitions(fuzz_json PRIVATE FUZZ_FORMAT=FORMAT_JSON)
