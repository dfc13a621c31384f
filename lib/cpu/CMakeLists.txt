gunrar_add_layer(cpu
  decoder_pool.cpp lanes.cpp
  legacy/legacy_decoder.cpp
  lz/lz_decoder.cpp lz/output_stage.cpp lz/prefaulter.cpp lz/window.cpp
  rar29/rar29_chunk.cpp rar29/rar29_feed.cpp
  rar5/rar5_chunk.cpp rar5/rar5_feed.cpp
  stored/stored_decoder.cpp stored/stored_ranges.cpp)
