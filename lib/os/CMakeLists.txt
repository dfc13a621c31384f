gunrar_add_layer(os
  cgroup.cpp cores.cpp descriptor.cpp fork.cpp large_blocks.cpp pages.cpp readiness.cpp
  precise_sleep.cpp)
