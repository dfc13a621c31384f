gunrar_add_layer(output callback.cpp memory.cpp
                 directory.cpp folder_tree.cpp member_path.cpp metadata.cpp name_claims.cpp
                 staged_file.cpp)
