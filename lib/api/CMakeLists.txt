gunrar_add_layer(api archives.cpp errors.cpp jobs.cpp readers.cpp)
target_compile_definitions(gunrar_api PRIVATE GUNRAR_VERSION="${PROJECT_VERSION}")
