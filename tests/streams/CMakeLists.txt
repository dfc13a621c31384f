find_package(LibArchive REQUIRED)
add_library(gunrar_test_streams STATIC encode.cpp libarchive.cpp random_streams.cpp reference.cpp)
target_link_libraries(gunrar_test_streams PUBLIC gunrar_container_builder
                                          PRIVATE LibArchive::LibArchive)
target_compile_options(gunrar_test_streams PRIVATE -O2)

gunrar_add_test(streams writer_test.cpp)
if(GUNRAR_TESTS)
  target_link_libraries(streams_test PRIVATE gunrar_test_streams)
endif()
