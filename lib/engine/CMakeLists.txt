gunrar_add_layer(engine
  backend_choice.cpp context.cpp cpu_pace.cpp cursor.cpp cursor_pool.cpp destinations.cpp
  dispatcher.cpp early_lanes.cpp fetcher.cpp gpu_starter.cpp job.cpp job_run.cpp limits.cpp
  member_cache.cpp member_file.cpp planner.cpp reference_pass.cpp references.cpp reporter.cpp
  results.cpp selection.cpp stream_plan.cpp)
