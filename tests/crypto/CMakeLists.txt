gunrar_add_test(crypto digest_test.cpp keys_test.cpp)
if(GUNRAR_TESTS)
  # libb2 is the reference for BLAKE2sp.
  find_library(GUNRAR_B2_LIBRARY b2 REQUIRED)
  target_link_libraries(crypto_test PRIVATE "${GUNRAR_B2_LIBRARY}")
endif()
