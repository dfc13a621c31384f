gunrar_add_layer(cpu chunk.cpp chunk_feed.cpp decoder_pool.cpp lanes.cpp legacy_decoder.cpp
                 output_stage.cpp rar5_decoder.cpp stored_decoder.cpp window.cpp)
