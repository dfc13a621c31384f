gunrar_add_layer(engine
  backend_choice.cpp context.cpp destinations.cpp dispatcher.cpp job.cpp job_run.cpp limits.cpp
  planner.cpp reference_pass.cpp references.cpp reporter.cpp results.cpp selection.cpp
  stream_plan.cpp)
