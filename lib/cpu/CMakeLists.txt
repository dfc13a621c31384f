gunrar_add_layer(cpu
  decoder_pool.cpp lanes.cpp legacy_decoder.cpp lz_decoder.cpp output_stage.cpp prefaulter.cpp
  rar29_chunk.cpp rar29_feed.cpp rar5_chunk.cpp rar5_feed.cpp stored_decoder.cpp stored_ranges.cpp
  window.cpp)
