# cpp_suite(NAME [FLAG]...). With no optimiser it compiles several times as fast.
function(cpp_suite name)
  add_executable(test_cpp_${name} test_api.cpp)
  set_target_properties(test_cpp_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(test_cpp_${name} PRIVATE ${orrery_cxx_warnings} -O0 ${ARGN})
  target_link_libraries(test_cpp_${name} PRIVATE test_support)
  add_test(NAME cpp.${name} COMMAND test_cpp_${name})
endfunction()

cpp_suite(api)
if(NOT ORRERY_SANITIZE)
  cpp_suite(no_exceptions -fno-exceptions -fno-rtti)
  set_target_properties(test_cpp_no_exceptions PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
