gunrar_add_test(lz NOT_UNDER thread fast_loop_test.cpp huffman_test.cpp window_test.cpp)
