set(host_sources
  pipeline.cpp wave.cpp
  decode/history.cpp decode/metering.cpp decode/slab_planner.cpp decode/wave_counter.cpp
  decode/wave_decoder.cpp
  deliver/slab_delivery.cpp deliver/slab_downloader.cpp deliver/slab_finisher.cpp
  pack/block_list.cpp pack/wave_packer.cpp pack/wave_planner.cpp pack/wave_reader.cpp
  rar29/rar29_confirmer.cpp rar29/rar29_search.cpp rar29/rar29_splitter.cpp
  runtime/device_heap.cpp runtime/device_memory.cpp runtime/memory_plan.cpp runtime/runtime.cpp
  runtime/workspace.cpp
  upload/uploader.cpp)
set(kernel_sources aes.cu blake2sp.cu count.cu crc32.cu emit.cu filters.cu gather.cu
                   header_search.cu resolve.cu scan.cu table_sets.cu)
list(TRANSFORM host_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(TRANSFORM kernel_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/kernels/")
# The tests build the same sources a second time, for an emulated GPU.
set_property(GLOBAL PROPERTY GUNRAR_GPU_SOURCES ${host_sources} ${kernel_sources})

if(GUNRAR_WITH_CUDA)
  gunrar_add_layer(cuda feed.cpp ${host_sources} ${kernel_sources})
  target_link_libraries(gunrar_cuda PRIVATE CUDA::cudart_static)
  # CUB's scan keeps a few words on the stack. It is not hot; our own kernels may keep none.
  set_source_files_properties(kernels/scan.cu PROPERTIES COMPILE_OPTIONS -Xptxas=--disable-warnings)
else()
  gunrar_add_layer(cuda absent.cpp feed.cpp)
endif()
# Each kernel has its own kThreads. A program with the emulated backend takes feed.cpp from this
# library, and must get nothing else with it.
set_source_files_properties(feed.cpp ${kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
