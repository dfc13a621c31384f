gunrar_add_layer(lz filter_queue.cpp filters.cpp window.cpp)
