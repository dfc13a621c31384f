gunrar_add_test(crypto digest_test.cpp keys_test.cpp)
