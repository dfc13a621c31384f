gunrar_add_layer(archive spool.cpp)
