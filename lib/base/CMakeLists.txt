gunrar_add_layer(base large_blocks.cpp pages.cpp status.cpp thread_pool.cpp)
