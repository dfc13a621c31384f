gunrar_add_layer(base cores.cpp descriptor.cpp large_blocks.cpp pages.cpp status.cpp thread_pool.cpp)
