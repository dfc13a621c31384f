// What every call between Python and libgunrar needs: the GIL, errors and text.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "gunrar/gunrar.h"

namespace gunrar::python {

namespace nb = nanobind;

// Once the interpreter is exiting, no thread of the library may call into it, and nothing waits for
// one that already has.
bool is_exiting();
void note_exit();

// Lets other Python threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(Work work) {
  const WithoutGil released;
  return work();
}

// Python ends a thread that asks for the GIL during exit by unwinding its stack, which C++ frames
// that must not throw would turn into an abort. Such a thread calls this from its handler instead.
[[noreturn]] void sleep_for_ever();

// A copy of a gunrar_error, which may leave its thread. It becomes a gunrar.Error when thrown.
struct Failure {
  explicit Failure(const gunrar_error& error)
      : status(error.status),
        system_error(error.system_error),
        message(error.message),
        path(error.path) {}

  gunrar_status status;
  int system_error;
  std::string message, path;
};

Failure no_room_for(uint64_t bytes);

nb::object exception_of(const Failure& failure);
// None for null.
nb::object exception_of(const gunrar_error* error);
// Throws this thread's last error unless `status` is GUNRAR_OK.
void check(gunrar_status status);
// Throws what a signal's handler raises.
void check_signals();

// Bytes that are not UTF-8 become lone surrogates, as in os.fsdecode, and back.
nb::str text_of(const char* bytes);
std::string bytes_of(nb::handle text);

void bind_archive(nb::module_& module);
void bind_job(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_reader(nb::module_& module);

}  // namespace gunrar::python
