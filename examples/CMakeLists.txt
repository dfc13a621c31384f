# The examples use the shared library and the public headers alone, as another project would.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
add_executable(extract extract.c)
add_executable(batch_worker batch_worker.cpp)
target_link_libraries(extract PRIVATE gunrar::gunrar)
target_link_libraries(batch_worker PRIVATE gunrar::gunrar)
if(GUNRAR_WITH_CUDA)
  add_executable(count_lines count_lines.cu)
  target_link_libraries(count_lines PRIVATE gunrar::gunrar)
endif()

if(GUNRAR_TESTS)
  add_test(NAME examples COMMAND "${PROJECT_SOURCE_DIR}/tests/examples/run" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()
if(GUNRAR_SANITIZE)
  # Only the C++ driver links the part of UBSan's runtime that the library needs.
  set_target_properties(extract PROPERTIES LINKER_LANGUAGE CXX)
endif()
