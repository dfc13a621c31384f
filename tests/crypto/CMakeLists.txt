gunrar_add_test(crypto digest_test.cpp keys_test.cpp)
if(GUNRAR_TESTS)
  # The reference BLAKE2sp needs OpenMP, which only the shared libb2 brings along.
  target_link_libraries(crypto_test PRIVATE "${GUNRAR_B2_LIBRARY}")
endif()
