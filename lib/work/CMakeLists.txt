gunrar_add_layer(work member.cpp)
