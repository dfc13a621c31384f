gunrar_add_layer(work input_stager.cpp member.cpp stream.cpp)
