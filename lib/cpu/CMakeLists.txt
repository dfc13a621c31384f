gunrar_add_layer(cpu chunk.cpp chunk_feed.cpp output_stage.cpp rar5_decoder.cpp stream_decoder.cpp
                 window.cpp)
