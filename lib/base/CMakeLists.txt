gunrar_add_layer(base pages.cpp status.cpp thread_pool.cpp)
