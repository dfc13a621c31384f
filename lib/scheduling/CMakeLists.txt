gunrar_add_layer(scheduling
  memory_budget.cpp parallel_for.cpp scheduler.cpp work_queue.cpp)
