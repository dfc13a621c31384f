gunrar_add_layer(base cgroup.cpp cores.cpp descriptor.cpp fork.cpp large_blocks.cpp memory_budget.cpp
                 pages.cpp scheduler.cpp status.cpp uncached_copy.cpp work_queue.cpp)
