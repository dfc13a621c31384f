# A C project that uses gunrar as others would. The test copies it out of the checkout, with
# examples/extract.c beside it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(GUNRAR_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(gunrar GIT_REPOSITORY "${GUNRAR_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(gunrar)
else()
  find_package(gunrar 0.1 REQUIRED COMPONENTS ${GUNRAR_COMPONENTS})
endif()

add_executable(extract extract.c)
target_link_libraries(extract PRIVATE gunrar::gunrar)
if(TARGET gunrar::static)
  add_executable(extract_static extract.c)
  target_link_libraries(extract_static PRIVATE gunrar::static)
endif()
