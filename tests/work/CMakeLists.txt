# A copy of the library that counts its basic blocks. The vector kernels are left uncounted, since
# they take long to compile, but for the portable ones, which the suite selects.
get_target_property(counted_sources orrery_objects SOURCES)
list(FILTER counted_sources EXCLUDE REGEX "/kernels/.*avx")
add_library(orrery_counted STATIC ${counted_sources}
  "$<FILTER:$<TARGET_OBJECTS:orrery_objects>,INCLUDE,/kernels/.*avx>")
target_compile_options(orrery_counted PRIVATE -O1 -fsanitize-coverage=trace-pc)
target_compile_definitions(orrery_counted
  PUBLIC ORR_CHECKED PRIVATE $<TARGET_PROPERTY:orrery_objects,COMPILE_DEFINITIONS>)
target_include_directories(orrery_counted PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(orrery_counted SYSTEM PRIVATE ${ORRERY_CGLM_INCLUDE_DIR})
target_link_libraries(orrery_counted PUBLIC PkgConfig::ORRERY_NEEDS Threads::Threads m)
# Its sources are the library's, which the linters see once already.
set_target_properties(orrery_counted PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB job_sources CONFIGURE_DEPENDS ../bench/jobs*.c)
add_library(work_jobs OBJECT ../support/bench_fail.c ../support/test.c ${job_sources})
target_link_libraries(work_jobs PUBLIC orrery_counted PkgConfig::CHECK)
# Likewise, as parts of the benchmark and of the other suites.
set_target_properties(work_jobs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(test_work_jobs test_jobs.c)
set_target_properties(test_work_jobs PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(test_work_jobs PRIVATE work_jobs)
target_link_options(test_work_jobs PRIVATE LINKER:--wrap=memcpy,--wrap=memmove,--wrap=memset)
add_test(NAME work.jobs COMMAND test_work_jobs)

add_library(decoder_counted OBJECT ${PROJECT_SOURCE_DIR}/net/decoder/orrery_decoder.c)
target_compile_options(decoder_counted PRIVATE -O1 -fsanitize-coverage=trace-pc)
set_target_properties(decoder_counted PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
orrery_suite(work decoder $<TARGET_OBJECTS:decoder_counted>)

orrery_suite(work laps)
