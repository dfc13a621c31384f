gunrar_add_test(base channel_test.cpp large_blocks_test.cpp memory_test.cpp scheduler_test.cpp
                uncached_copy_test.cpp)
# It fills a third of a gigabyte, byte by byte.
set_source_files_properties(large_blocks_test.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
