# One set of tests, linked twice: backends_test with the real GPU backend, emulated_test with the
# same source built for the CPU.

# The emulated GPU is slow, so the CPU backend also has a fuzzer to itself.
if(GUNRAR_FUZZERS)
  foreach(codec rar5 rar29 deflate)
    gunrar_add_fuzzer(${codec}_stream ${codec}_stream_fuzzer.cpp)
    gunrar_add_fuzzer(${codec}_staged ${codec}_stream_fuzzer.cpp)
    target_compile_definitions(${codec}_stream_fuzzer PRIVATE GUNRAR_FUZZ_STAGED=false)
    target_compile_definitions(${codec}_staged_fuzzer PRIVATE GUNRAR_FUZZ_STAGED=true)
    foreach(fuzzer ${codec}_stream_fuzzer ${codec}_staged_fuzzer)
      target_link_libraries(${fuzzer} PRIVATE gunrar_emulated_gpu gunrar_test_streams)
    endforeach()
  endforeach()
  gunrar_add_fuzzer(whole_job whole_job_fuzzer.cpp ../harness/random_job.cpp)
  target_link_libraries(whole_job_fuzzer PRIVATE gunrar_test_streams)
  gunrar_add_fuzzer(nested nested_fuzzer.cpp)
endif()
if(NOT GUNRAR_TESTS)
  return()
endif()

add_library(gunrar_backend_tests OBJECT
  blake2_test.cpp damage_test.cpp deflate_damage_test.cpp deflate_jobs_test.cpp
  deflate_streams_test.cpp rar29_rules_test.cpp rar29_streams_test.cpp stored_test.cpp
  valid_streams_test.cpp
  ../cpu/prefaulter_test.cpp ../cpu/start_guess_test.cpp
  ../engine/backend_choice_test.cpp ../engine/destinations_test.cpp ../engine/events_test.cpp
  ../engine/handover_test.cpp ../engine/interface_test.cpp ../engine/isolation_test.cpp
  ../engine/jobs_test.cpp ../engine/on_demand_test.cpp ../engine/passwords_test.cpp
  ../engine/readers_test.cpp ../engine/references_test.cpp ../engine/remote_test.cpp
  ../engine/resources_test.cpp ../engine/sequential_test.cpp
  ../engine/reader_points_test.cpp ../engine/callback_handover_test.cpp
  ../engine/reader_index_test.cpp ../engine/integrity_test.cpp ../engine/waiting_test.cpp
  ../engine/nested_test.cpp ../engine/siblings_test.cpp ../engine/tar_in_gzip_test.cpp
  ../harness/harness.cpp ../harness/layers.cpp ../harness/random_job.cpp ../harness/specimens.cpp)
target_link_libraries(gunrar_backend_tests PUBLIC gunrar_test_streams GTest::gtest)
gunrar_compile_as_test(gunrar_backend_tests)
if(GUNRAR_SANITIZE MATCHES thread)
  target_compile_definitions(gunrar_backend_tests PRIVATE GUNRAR_THREAD_SANITIZER)
endif()

if(GUNRAR_WITH_CUDA)
  gunrar_add_test(backends SHARDS 3 FILTER *
                  ../cuda/concat_copy_test.cu ../harness/device.cpp ../cuda/other_cuda_code_test.cpp
                  ../cuda/spin_kernel.cu)
  target_link_libraries(backends_test PRIVATE CUDA::cudart_static)
else()
  gunrar_add_test(backends SHARDS 3 FILTER * ../harness/no_device.cpp)
endif()
target_link_libraries(backends_test PRIVATE gunrar_backend_tests)

# ThreadSanitizer cannot see into the kernels and makes them crawl, so it gets the threaded host code.
if(GUNRAR_SANITIZE MATCHES thread)
  set(emulated_tests Jobs.Eight*/gpu Jobs.Full*/gpu Isolation.Random*/gpu Isolation.Blocked*/gpu
                     Destinations.Selection*/gpu Rar29Streams.Volumes*/gpu_tiny
                     ValidStreams.*Encrypted/gpu_tiny StoredOnDevice.gpu_Decrypts*
                     Handover.gpu_Starts* Packer.* SharedUploader.*
                     gpu/GpuFailure.Under*/4 gpu/GpuFailure.Under*/5
                     DeflateStreams.ManyFrames/gpu_tiny PpmdInAStream.*
                     SequentialHandover.gpu_Takes* SequentialHandover.gpu_That* RemoteReader.*)
else()
  # At full size, Deflate's cases would take the emulator minutes. They run on gpu_tiny.
  set(emulated_tests *gpu* Destinations*/cpu OtherDevice.* MemoryPlan.* Packer.* SharedUploader.*
                     -Deflate*/gpu)
endif()
list(JOIN emulated_tests ":" emulated_tests)
gunrar_emulate(emulated_sources "${PROJECT_SOURCE_DIR}/tests/cuda/concat_copy_test.cu")
gunrar_add_test(emulated SHARDS 7 FILTER "${emulated_tests}"
                ../harness/device.cpp ../cuda/emulated_device_test.cpp ../cuda/packer_test.cpp
                ../cuda/uploader_test.cpp ${emulated_sources})
target_link_libraries(emulated_test PRIVATE gunrar_backend_tests gunrar_emulated_gpu)
# This one holds kernels.
set_source_files_properties(${emulated_sources} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
