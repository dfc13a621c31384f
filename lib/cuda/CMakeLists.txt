gunrar_add_layer(cuda absent.cpp)
