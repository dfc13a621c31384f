gunrar_add_layer(output callback.cpp memory.cpp
                 directory.cpp file_stager.cpp folder_metadata.cpp folder_tree.cpp link_guard.cpp
                 member_path.cpp metadata.cpp name_claims.cpp original.cpp owners.cpp publisher.cpp
                 staged_file.cpp)
