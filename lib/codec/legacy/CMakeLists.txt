gunrar_add_layer(legacy packed_input.cpp rar15.cpp rar20.cpp window_decoder.cpp)
