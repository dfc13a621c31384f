# One set of tests, linked twice: backends_test with the real GPU backend, emulated_test with the
# same source built for the CPU.

# The emulated GPU is slow, so the CPU backend also has a fuzzer to itself.
if(GUNRAR_FUZZERS)
  gunrar_add_fuzzer(rar5_stream rar5_stream_fuzzer.cpp)
  gunrar_add_fuzzer(rar5_staged rar5_stream_fuzzer.cpp)
  target_compile_definitions(rar5_stream_fuzzer PRIVATE GUNRAR_FUZZ_STAGED=false)
  target_compile_definitions(rar5_staged_fuzzer PRIVATE GUNRAR_FUZZ_STAGED=true)
  foreach(fuzzer rar5_stream_fuzzer rar5_staged_fuzzer)
    target_link_libraries(${fuzzer} PRIVATE gunrar_emulated_gpu gunrar_test_streams)
  endforeach()
endif()
if(NOT GUNRAR_TESTS)
  return()
endif()

add_library(gunrar_backend_tests OBJECT
  backend_choice_test.cpp damage_test.cpp destinations_test.cpp harness.cpp interface_test.cpp
  jobs_test.cpp valid_streams_test.cpp)
target_link_libraries(gunrar_backend_tests PUBLIC gunrar_test_streams GTest::gtest)
target_compile_options(gunrar_backend_tests PRIVATE -O1)

if(GUNRAR_WITH_CUDA)
  gunrar_add_test(backends concat_copy_test.cu device.cpp stream_order_test.cu)
  target_link_libraries(backends_test PRIVATE CUDA::cudart_static)
else()
  gunrar_add_test(backends no_device.cpp)
endif()
target_link_libraries(backends_test PRIVATE gunrar_backend_tests)
if(GUNRAR_SANITIZE)
  set_tests_properties(backends PROPERTIES ENVIRONMENT GUNRAR_SHORT_TESTS=1)
endif()

gunrar_emulate(emulated_sources "${CMAKE_CURRENT_SOURCE_DIR}/concat_copy_test.cu")
gunrar_add_test(emulated device.cpp ${emulated_sources})
target_link_libraries(emulated_test PRIVATE gunrar_backend_tests gunrar_emulated_gpu)
# ThreadSanitizer cannot see into the kernels and makes them crawl, so it gets the threaded host code.
if(GUNRAR_SANITIZE MATCHES thread)
  set(emulated_tests "Jobs.Eight*/gpu:Jobs.Full*/gpu:Destinations.Selection*/gpu:gpu/GpuFailure.*/4:gpu/GpuFailure.*/5")
else()
  set(emulated_tests "*gpu*:Destinations*/cpu")
endif()
set_tests_properties(emulated PROPERTIES ENVIRONMENT "GTEST_FILTER=${emulated_tests}")
