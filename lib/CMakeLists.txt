# Each folder is one layer and one object library, listed from the bottom up. A layer includes only
# those before it.

# gunrar_add_layer(<name> <source>...) makes the object library gunrar_<name>.
function(gunrar_add_layer name)
  add_library(gunrar_${name} OBJECT ${ARGN})
  target_include_directories(gunrar_${name} PUBLIC "${PROJECT_SOURCE_DIR}/lib"
                                                   "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(gunrar_${name} PUBLIC gunrar_dependencies)
  set_property(GLOBAL APPEND PROPERTY GUNRAR_OBJECTS $<TARGET_OBJECTS:gunrar_${name}>)
endfunction()

foreach(layer base crypto codec/rar5 codec/legacy archive output work cpu cuda engine api)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt")
    add_subdirectory(${layer})
  endif()
endforeach()
get_property(objects GLOBAL PROPERTY GUNRAR_OBJECTS)

add_library(gunrar_static STATIC ${objects})
add_library(gunrar_shared SHARED ${objects})
add_library(gunrar::gunrar ALIAS gunrar_shared)
add_library(gunrar::static ALIAS gunrar_static)
foreach(library gunrar_static gunrar_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME gunrar LINKER_LANGUAGE CXX)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE gunrar_dependencies)
  if(GUNRAR_WITH_CUDA)
    target_link_libraries(${library} PRIVATE CUDA::cudart_static)
  endif()
endforeach()
