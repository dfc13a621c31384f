# What libgunrar links to, gathered in the target gunrar_dependencies.
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GUNRAR_DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(GUNRAR_B2 REQUIRED IMPORTED_TARGET libb2)

add_library(gunrar_dependencies INTERFACE)
target_link_libraries(gunrar_dependencies INTERFACE
  Threads::Threads ZLIB::ZLIB OpenSSL::Crypto PkgConfig::GUNRAR_DEFLATE PkgConfig::GUNRAR_B2)
