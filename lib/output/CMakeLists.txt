gunrar_add_layer(output directory.cpp folder_tree.cpp member_path.cpp metadata.cpp name_claims.cpp
                 staged_file.cpp)
