# Language levels, warnings, sanitizers and the choice of CUDA, for every target of the project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(GUNRAR_CUDA STREQUAL "AUTO")
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  set(GUNRAR_WITH_CUDA OFF)
  if(CMAKE_CUDA_COMPILER AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.25.1)
    execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE nvcc_banner)
    if(nvcc_banner MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 12.0)
      # A toolkit may refuse the system's compiler, and that must not stop the CPU build.
      set(host_compiler "")
      if(CMAKE_CUDA_HOST_COMPILER)
        set(host_compiler "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
      endif()
      execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" ${host_compiler} -std=c++20 -E -x cu /dev/null
                      RESULT_VARIABLE nvcc_status ERROR_VARIABLE nvcc_complaint OUTPUT_QUIET)
      if(nvcc_status EQUAL 0)
        set(GUNRAR_WITH_CUDA ON)
      else()
        message(WARNING "gunrar: ${CMAKE_CUDA_COMPILER} does not work:\n${nvcc_complaint}")
      endif()
    endif()
  endif()
  if(NOT GUNRAR_WITH_CUDA)
    message(STATUS "gunrar: CPU backend only; the GPU backend needs CUDA 12 and CMake 3.25.1")
  endif()
else()
  set(GUNRAR_WITH_CUDA ${GUNRAR_CUDA})
endif()

if(GUNRAR_WITH_CUDA)
  # A parent project may be built for chips that are too old for the kernels. This is a variable of
  # gunrar's own folder, so the parent keeps its list.
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(architectures $ENV{CUDAARCHS})
  endif()
  list(FILTER architectures EXCLUDE REGEX "^([1-7][0-9](-.*)?|all.*)$")
  if(NOT architectures)
    set(CMAKE_CUDA_ARCHITECTURES 90)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  if(NOT architectures)
    # 90 without a suffix also embeds PTX, which the driver compiles for chips that are not listed.
    set(architectures 80-real 89-real 90)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND architectures 100-real 120-real)
    endif()
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
  # CMake before 3.25.2 does not know that nvcc has C++20.
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage>")
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>")
if(GUNRAR_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>
                      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Werror>")
endif()

# This lets sqrt be one instruction. A call would make the command load libm, which adds a twentieth
# to the time of a small extraction.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>)

if(GUNRAR_ASSERTIONS)
  add_compile_definitions(GUNRAR_ASSERTIONS)
endif()
if(GUNRAR_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${GUNRAR_SANITIZE}>"
                      "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=${GUNRAR_SANITIZE})
endif()
if(GUNRAR_FUZZERS)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=fuzzer-no-link>)
endif()
