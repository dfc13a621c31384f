gunrar_add_layer(scheduling
  memory_budget.cpp scheduler.cpp work_queue.cpp)
