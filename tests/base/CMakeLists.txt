gunrar_add_test(base
  simd_test.cpp uncached_copy_test.cpp ../os/large_blocks_test.cpp
  status_test.cpp
  ../scheduling/channel_test.cpp ../scheduling/fault_in_test.cpp ../scheduling/memory_test.cpp
  ../scheduling/parallel_for_test.cpp
  ../scheduling/scheduler_test.cpp)
# It fills a third of a gigabyte, byte by byte.
set_source_files_properties(../os/large_blocks_test.cpp
                            PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
