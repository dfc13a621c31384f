// Libraries that are loaded on first use.
#pragma once

#include <dlfcn.h>

namespace gunrar {

// Null if the library cannot be loaded or lacks the function. The library stays loaded.
template <class Function>
Function* load_function(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(handle != nullptr ? dlsym(handle, name) : nullptr);
}

}  // namespace gunrar
