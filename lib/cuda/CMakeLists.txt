set(host_sources block_list.cpp device_heap.cpp device_memory.cpp history.cpp memory_plan.cpp
                 metering.cpp pipeline.cpp rar29_confirmer.cpp rar29_search.cpp rar29_splitter.cpp
                 runtime.cpp slab_delivery.cpp slab_downloader.cpp slab_finisher.cpp
                 slab_planner.cpp uploader.cpp wave.cpp wave_counter.cpp wave_decoder.cpp
                 wave_packer.cpp wave_planner.cpp wave_reader.cpp workspace.cpp)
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
