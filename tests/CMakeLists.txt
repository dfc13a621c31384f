# The folders mirror lib/. Each adds its own test programs and fuzzers with the functions below.
find_package(GTest REQUIRED)

# gunrar_add_test(<name> <source>...) makes the GoogleTest program <name>_test, which sees the
# library's internals.
function(gunrar_add_test name)
  if(NOT GUNRAR_TESTS)
    return()
  endif()
  add_executable(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE gunrar_test_support gunrar_static GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  # Test code is not what is measured, and optimising it doubles the build time.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

# gunrar_add_fuzzer(<name> <source>...) makes the libFuzzer program <name>_fuzzer.
function(gunrar_add_fuzzer name)
  if(NOT GUNRAR_FUZZERS)
    return()
  endif()
  add_executable(${name}_fuzzer ${ARGN})
  target_link_libraries(${name}_fuzzer PRIVATE gunrar_test_support gunrar_static)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzzers")
endfunction()

foreach(folder support base crypto codec/rar5 codec/legacy archive output streams emulator backends cli)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
