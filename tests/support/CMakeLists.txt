add_library(gunrar_test_support STATIC files.cpp)
target_include_directories(gunrar_test_support PUBLIC "${PROJECT_SOURCE_DIR}/lib" "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(gunrar_test_support PUBLIC gunrar_static gunrar_dependencies)
