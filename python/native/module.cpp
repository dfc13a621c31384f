// The module itself, and contexts.
#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "handles.hpp"

namespace gunrar::python {

Context::Context(const nb::dict& options) {
  gunrar_context_options given = GUNRAR_INIT(gunrar_context_options);
  given.backend = static_cast<gunrar_backend>(nb::cast<uint32_t>(options["backend"]));
  given.device = nb::cast<int32_t>(options["device"]);
  given.threads = nb::cast<uint32_t>(options["threads"]);
  given.device_workspace = nb::cast<uint64_t>(options["device_workspace"]);
  given.device_dictionary = nb::cast<uint64_t>(options["device_dictionary"]);
  given.pinned_memory = nb::cast<uint64_t>(options["pinned_memory"]);
  given.max_memory = nb::cast<uint64_t>(options["max_memory"]);
  // Waiting for room could not be interrupted, and each job already has an object in Python.
  given.max_jobs = UINT32_MAX;
  check(without_gil([&] { return gunrar_context_create(&given, &handle); }));
}

Context::~Context() {
  if (!is_exiting()) {
    without_gil([this] { gunrar_context_destroy(handle); });
  }
}

namespace {

void raise_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object exception = exception_of(failure);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

// How many shared libraries the process has loaded so far.
uint64_t count_of_loads() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* out) {
        *static_cast<uint64_t*>(out) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

// The device of this thread's CUDA context, which is what cudaSetDevice sets in any copy of the
// runtime. Without a context it is 0, as for cudaGetDevice. This never loads or starts the driver.
int current_device() {
  // The GIL guards these. Looking for an absent driver takes as long as a whole small load, so it
  // is repeated only once another library has been loaded.
  static int (*get_device)(int*) = nullptr;
  static uint64_t loads_at_last_look = 0;
  if (get_device == nullptr) {
    const uint64_t loads = count_of_loads();
    void* driver = std::exchange(loads_at_last_look, loads) != loads
                       ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)
                       : nullptr;
    if (driver == nullptr) {
      return 0;
    }
    get_device = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuCtxGetDevice"));
  }
  int device = 0;
  return get_device != nullptr && get_device(&device) == 0 ? device : 0;
}

nb::tuple stats_of(const Context& context) {
  gunrar_context_stats stats = GUNRAR_INIT(gunrar_context_stats);
  check(gunrar_context_get_stats(context.handle, &stats));
  return nb::make_tuple(stats.jobs_queued + stats.jobs_running, stats.memory_bytes, stats.gpu_bytes,
                        stats.cpu_bytes, stats.stored_bytes, stats.fallbacks);
}

}  // namespace
}  // namespace gunrar::python

NB_MODULE(_native, module) {
  using namespace gunrar::python;
  // Objects that jobs are still using at exit are left alone on purpose.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_failure);
  module.def("version", gunrar_version);
  module.def("note_exit", note_exit);
  module.def("current_device", current_device);
  nb::class_<Context>(module, "Context").def(nb::init<const nb::dict&>()).def("stats", stats_of);
  bind_archive(module);
  bind_memory(module);
  bind_job(module);
  bind_reader(module);
}
