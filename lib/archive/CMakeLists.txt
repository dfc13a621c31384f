gunrar_add_layer(archive
  archive.cpp catalog.cpp comment.cpp entry_names.cpp header_gatherer.cpp header_scanner.cpp
  keyring.cpp member_reader.cpp rar14_parser.cpp rar4_file_header.cpp rar4_parser.cpp
  rar5_file_header.cpp rar5_parser.cpp rar5_scout.cpp reference_index.cpp signature.cpp source.cpp
  source_window.cpp spool.cpp volume_finder.cpp volume_names.cpp volume_order.cpp)
