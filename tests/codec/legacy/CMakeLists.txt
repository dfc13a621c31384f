add_library(gunrar_legacy_test_support STATIC members.cpp stream_writers.cpp)
target_link_libraries(gunrar_legacy_test_support PUBLIC gunrar_test_support)

gunrar_add_test(legacy NOT_UNDER thread
  fixtures_test.cpp prefix_code_test.cpp rar20_test.cpp window_test.cpp)
foreach(version 15 20)
  gunrar_add_fuzzer(rar${version} decoder_fuzzer.cpp)
  if(TARGET rar${version}_fuzzer)
    target_compile_definitions(rar${version}_fuzzer PRIVATE GUNRAR_FUZZED_VERSION=${version})
  endif()
endforeach()

foreach(target legacy_test rar15_fuzzer rar20_fuzzer)
  if(TARGET ${target})
    target_link_libraries(${target} PRIVATE gunrar_legacy_test_support)
  endif()
endforeach()
