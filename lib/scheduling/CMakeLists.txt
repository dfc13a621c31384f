gunrar_add_layer(scheduling
  fault_in.cpp memory_budget.cpp parallel_for.cpp scheduler.cpp work_queue.cpp)
