#include "crypto/secret.hpp"

#include <cstring>

namespace gunrar {

void wipe(void* memory, size_t size) {
  explicit_bzero(memory, size);
}

}  // namespace gunrar
