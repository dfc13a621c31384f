gunrar_add_layer(engine
  backend_choice.cpp context.cpp kept_input.cpp
  job/destinations.cpp job/dispatcher.cpp job/fetcher.cpp job/job.cpp
  job/job_run.cpp job/references.cpp job/reporter.cpp job/results.cpp job/timeout.cpp
  nest/budget.cpp nest/flat_archive.cpp nest/kept_bytes.cpp nest/member_bytes.cpp
  nest/member_folder.cpp nest/member_loading.cpp nest/opening.cpp nest/setting.cpp
  nest/spool_file.cpp nest/tar_in_gzip.cpp
  plan/limits.cpp plan/planner.cpp plan/selection.cpp plan/stream_plan.cpp
  read/cursor.cpp read/cursor_pool.cpp read/decoded_file.cpp read/member_cache.cpp
  read/member_file.cpp read/read_ahead.cpp read/reader.cpp
  read/resumed_file.cpp read/verified_file.cpp)
