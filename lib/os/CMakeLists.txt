gunrar_add_layer(os
  cgroup.cpp cores.cpp descriptor.cpp files.cpp fork.cpp large_blocks.cpp pages.cpp
  precise_sleep.cpp readiness.cpp)
