// The module itself, and contexts.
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
  nb::class_<Context>(module, "Context").def(nb::init<const nb::dict&>()).def("stats", stats_of);
  bind_archive(module);
  bind_memory(module);
  bind_job(module);
  bind_reader(module);
}
