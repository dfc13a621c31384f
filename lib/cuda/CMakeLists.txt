set(host_sources
  front_ends.cpp pipeline.cpp wave.cpp
  decode/history.cpp decode/metering.cpp decode/slab_planner.cpp decode/wave_counter.cpp
  decode/wave_decoder.cpp
  deflate/block_lister.cpp deflate/deflate_front_end.cpp
  deliver/slab_delivery.cpp deliver/slab_downloader.cpp deliver/slab_finisher.cpp
  pack/block_list.cpp pack/state_pool.cpp pack/wave_filler.cpp pack/wave_packer.cpp
  pack/wave_planner.cpp pack/wave_reader.cpp pack/wave_splitter.cpp
  rar29/rar29_front_end.cpp rar29/rar29_lister.cpp rar29/search.cpp
  rar5/rar5_front_end.cpp
  runtime/device_heap.cpp runtime/device_memory.cpp runtime/memory_plan.cpp runtime/runtime.cpp
  runtime/recycler.cpp runtime/workspace.cpp
  upload/uploader.cpp)
set(kernel_sources
  deflate/deflate_kernels.cu deflate/deflate_search.cu
  kernels/aes.cu kernels/blake2sp.cu kernels/crc32.cu kernels/filters.cu kernels/gather.cu
  kernels/predictions.cu kernels/resolve.cu kernels/scan.cu
  rar29/header_search.cu rar29/rar29_kernels.cu
  rar5/rar5_kernels.cu)
list(TRANSFORM host_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(TRANSFORM kernel_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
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
