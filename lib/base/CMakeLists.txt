gunrar_add_layer(base status.cpp thread_pool.cpp)
