gunrar_add_test(base large_blocks_test.cpp)
