# gunrar_emulated_gpu is the GPU backend built for the CPU. A program that links its objects never
# pulls the real backend out of the static library.
if(NOT GUNRAR_TESTS AND NOT GUNRAR_FUZZERS)
  return()
endif()
find_library(GUNRAR_BOOST_CONTEXT boost_context REQUIRED)

# gunrar_emulate(<variable> <source>...) wraps each source so that it compiles as C++.
function(gunrar_emulate variable)
  set(wrappers)
  foreach(source ${ARGN})
    if(source MATCHES "\\.cu$")
      get_filename_component(name "${source}" NAME_WE)
      set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/emulated_${name}.cpp")
      file(CONFIGURE OUTPUT "${wrapper}"
           CONTENT "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
      set_source_files_properties("${wrapper}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
      set(source "${wrapper}")
    endif()
    list(APPEND wrappers "${source}")
  endforeach()
  set(${variable} ${wrappers} PARENT_SCOPE)
endfunction()

get_property(gpu_sources GLOBAL PROPERTY GUNRAR_GPU_SOURCES)
gunrar_emulate(gpu_sources ${gpu_sources})
add_library(gunrar_emulated_gpu OBJECT runtime.cpp threads.cpp ${gpu_sources})
target_include_directories(gunrar_emulated_gpu BEFORE PUBLIC include)
target_link_libraries(gunrar_emulated_gpu PUBLIC gunrar_test_support "${GUNRAR_BOOST_CONTEXT}")
target_compile_options(gunrar_emulated_gpu PUBLIC -Wno-unknown-pragmas -fno-strict-aliasing)
target_compile_options(gunrar_emulated_gpu PRIVATE -O2)
gunrar_precompile(gunrar_emulated_gpu support)
target_compile_definitions(gunrar_emulated_gpu PUBLIC GUNRAR_EMULATED_GPU)
# These stand for a library, whose constants the compiler must not carry into the backend: GCC 12 then
# warns of overruns that cannot happen.
set_source_files_properties(runtime.cpp threads.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Switching between a kernel's threads touches no memory of the product's, and with checks it would
# take half of the tests' time.
if(GUNRAR_SANITIZE)
  set_source_files_properties(threads.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_OPTIONS "-fno-sanitize=all;-U_GLIBCXX_ASSERTIONS")
endif()
