gunrar_add_layer(output
  callback.cpp memory.cpp
  directory/backlog.cpp directory/directory.cpp directory/file_stager.cpp
  directory/folder_metadata.cpp directory/folder_tree.cpp directory/link_guard.cpp
  directory/member_path.cpp directory/metadata.cpp directory/name_claims.cpp
  directory/original.cpp directory/overflow_file.cpp directory/owners.cpp
  directory/publisher.cpp directory/staged_file.cpp directory/substitute_names.cpp)
