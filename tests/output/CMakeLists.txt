gunrar_add_test(output backlog_test.cpp directory_test.cpp failure_test.cpp interference_test.cpp
                       order_test.cpp refused_names_test.cpp safety_test.cpp watched_disk.cpp)
if(TARGET output_test)
  # watched_disk.cpp stands between the library and these.
  foreach(call fdatasync fstatfs linkat mkdirat renameat renameat2 sync_file_range)
    target_link_options(output_test PRIVATE "LINKER:--wrap=${call}")
  endforeach()
endif()
