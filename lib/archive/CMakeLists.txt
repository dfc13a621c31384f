gunrar_add_layer(archive
  archive.cpp catalog.cpp comment.cpp member_opener.cpp member_reader.cpp reference_index.cpp
  headers/entry_names.cpp headers/header_gatherer.cpp headers/header_scanner.cpp
  headers/signature.cpp
  passwords/keyring.cpp passwords/password_trial.cpp passwords/trial_memory.cpp
  rar/quick_open.cpp rar/rar14_parser.cpp rar/rar4_file_header.cpp rar/rar4_parser.cpp
  rar/rar5_file_header.cpp rar/rar5_parser.cpp
  recovery/erasure_code.cpp recovery/rar3_recovery_record.cpp recovery/rar5_recovery_record.cpp
  recovery/recovery_record.cpp recovery/recovery_volumes.cpp recovery/rev_file.cpp
  recovery/sound_headers.cpp
  source/piped_source.cpp source/remote_source.cpp source/source.cpp source/source_window.cpp
  source/spool.cpp
  volumes/volume_finder.cpp volumes/volume_names.cpp volumes/volume_order.cpp)
# Each generation of the format has its own values for the same private names.
set_source_files_properties(
  rar/rar14_parser.cpp rar/rar4_file_header.cpp rar/rar4_parser.cpp rar/rar5_file_header.cpp
  rar/rar5_parser.cpp recovery/rar3_recovery_record.cpp recovery/rev_file.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
