gunrar_add_layer(rar5 filter_queue.cpp filters.cpp)
