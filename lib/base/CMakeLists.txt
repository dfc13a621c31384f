gunrar_add_layer(base
  status.cpp uncached_copy.cpp)
