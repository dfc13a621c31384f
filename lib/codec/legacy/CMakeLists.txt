gunrar_add_layer(legacy
  filter_records.cpp filters.cpp member_output.cpp packed_input.cpp ppmd_decode.cpp ppmd_heap.cpp
  ppmd_update.cpp rar15.cpp rar20.cpp rar29.cpp window.cpp window_decoder.cpp)
