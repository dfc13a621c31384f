gunrar_add_layer(archive
  archive.cpp catalog.cpp comment.cpp entry_names.cpp erasure_code.cpp header_gatherer.cpp
  header_scanner.cpp keyring.cpp member_opener.cpp member_reader.cpp password_trial.cpp
  piped_source.cpp quick_open.cpp rar14_parser.cpp rar3_recovery_record.cpp rar4_file_header.cpp
  rar4_parser.cpp rar5_file_header.cpp rar5_parser.cpp rar5_recovery_record.cpp
  recovery_record.cpp recovery_volumes.cpp reference_index.cpp remote_source.cpp rev_file.cpp
  signature.cpp source.cpp source_window.cpp spool.cpp volume_finder.cpp volume_names.cpp
  volume_order.cpp)
# Each generation of the format has its own values for the same private names.
set_source_files_properties(rar14_parser.cpp rar3_recovery_record.cpp rar4_file_header.cpp
                            rar4_parser.cpp rar5_file_header.cpp rar5_parser.cpp rev_file.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
