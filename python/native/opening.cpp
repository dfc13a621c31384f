// Opening an archive, and the calls that the library makes into Python for its sources.
#include <cxxabi.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "handles.hpp"

namespace gunrar::python {
namespace {

// Runs `call` under the GIL, on any thread, unless Python is exiting. `call` must use no object
// with a destructor, which would run without the GIL if Python ended the thread.
template <class Call>
void with_gil(Call call) {
  if (is_exiting()) {
    return;
  }
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    call();
    PyErr_Clear();
    PyGILState_Release(state);
  } catch (const abi::__forced_unwind&) {
    sleep_for_ever();
  }
}

// `function(offset, size)` returns bytes, or None if it has failed.
int64_t call_read_at(void* function, uint64_t offset, void* buffer, size_t size) {
  int64_t done = -1;
  with_gil([&] {
    PyObject* result = PyObject_CallFunction(static_cast<PyObject*>(function), "Kn",
                                             static_cast<unsigned long long>(offset),
                                             static_cast<Py_ssize_t>(size));
    char* bytes = nullptr;
    Py_ssize_t count = 0;
    if (result != nullptr && PyBytes_AsStringAndSize(result, &bytes, &count) == 0 &&
        static_cast<size_t>(count) <= size) {
      std::memcpy(buffer, bytes, count);
      done = count;
    }
    Py_XDECREF(result);
  });
  return done;
}

int64_t call_read(void* function, void* buffer, size_t size) {
  return call_read_at(function, 0, buffer, size);
}

// From a sources.Callback, which has to outlive the archive. On failure Python's error is set.
bool read_callback(PyObject* callback, gunrar_source& source, int& descriptor) {
  PyObject* function = nullptr;
  long long size = 0;
  unsigned long long parallel_reads = 0;
  if (PyArg_ParseTuple(callback, "OLiyK", &function, &size, &descriptor, &source.name,
                       &parallel_reads) == 0) {
    return false;
  }
  if (function == Py_None) {
    return true;
  }
  source.user = function;
  if (size < 0) {
    source.read = call_read;
  } else {
    source.read_at = call_read_at;
    source.size = size;
    source.parallel_reads = parallel_reads;
  }
  return true;
}

// `function(name)` returns a Callback that it keeps alive, or None.
int call_on_sibling(void* function, const char* name, gunrar_source* source) {
  bool is_found = false;
  with_gil([&] {
    PyObject* result = PyObject_CallFunction(static_cast<PyObject*>(function), "y", name);
    int descriptor = -1;
    is_found = result != nullptr && read_callback(result, *source, descriptor);
    Py_XDECREF(result);
  });
  return is_found ? 0 : 1;
}

// All that opening needs, so that it can go on without the caller.
struct Opening {
  Opening() = default;
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;
  ~Opening() {
    gunrar_archive_close(archive);
    if (inherited != nullptr) {
      with_gil([this] { Py_DECREF(inherited); });
    }
  }

  // `options.user` is taken by on_sibling, but on_progress runs on the thread that calls this.
  void open() {
    static thread_local Opening* current = nullptr;
    options.on_progress = [](void* /*user*/, uint64_t /*bytes*/) {
      return current->is_interrupted() ? 1 : 0;
    };
    // A source's callback may open another archive.
    Opening* const enclosing = std::exchange(current, this);
    const gunrar_status status =
        outer != nullptr ? gunrar_archive_open_member(outer, index, &options, &archive)
                         : gunrar_archive_open(sources.data(), sources.size(), &options, &archive);
    current = enclosing;
    check(raised ? GUNRAR_OK : status);
  }
  bool is_interrupted() {
    if (checks_signals) {
      with_gil([this] {
        if (PyErr_CheckSignals() != 0) {
          raised.emplace();
        }
      });
    }
    return raised || is_abandoned;
  }
  const char* keep(nb::handle text) {
    return text.is_none() ? nullptr : texts.emplace_back(bytes_of(text)).c_str();
  }

  std::deque<std::string> texts;
  std::deque<int> descriptors;
  std::vector<gunrar_source> sources;
  gunrar_archive* outer = nullptr;  // with `index`, in place of `sources`
  uint64_t index = 0;
  std::vector<const char*> passwords;
  gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
  gunrar_archive* archive = nullptr;
  std::atomic<bool> is_abandoned = false;
  bool checks_signals = false;             // whether it runs on the thread that gets them
  std::optional<nb::python_error> raised;  // by a signal's handler
  PyObject* inherited = nullptr;           // what opening uses of a caller who has stopped waiting
};

// Opening may wait for a pipe or repair gigabytes, and only its decoding can be cancelled. So it
// has a thread of its own, which is left to end by itself after Ctrl-C.
void open_interruptibly(const std::shared_ptr<Opening>& opening, nb::handle used) {
  std::packaged_task<void()> task([opening] { opening->open(); });
  std::future<void> opened = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error& refusal) {
    throw Failure({GUNRAR_SYSTEM_LIMIT, GUNRAR_IO_NONE, refusal.code().value(),
                   gunrar_status_message(GUNRAR_SYSTEM_LIMIT), ""});
  }
  while (without_gil([&] { return opened.wait_for(std::chrono::milliseconds(50)); }) !=
         std::future_status::ready) {
    if (PyErr_CheckSignals() != 0) {
      opening->is_abandoned = true;
      opening->inherited = used.inc_ref().ptr();
      throw nb::python_error();
    }
  }
  opened.get();
}

void set_open_options(Opening& opening, const nb::dict& given, const nb::dict& limits) {
  gunrar_open_options& options = opening.options;
  for (const nb::handle password : given["passwords"]) {
    opening.passwords.push_back(opening.keep(password));
  }
  options.passwords = opening.passwords.data();
  options.password_count = opening.passwords.size();
  options.flags = nb::cast<uint32_t>(given["flags"]);
  options.formats = nb::cast<uint64_t>(given["formats"]);
  options.threads = nb::cast<uint64_t>(given["threads"]);
  options.charset = opening.keep(given["charset"]);
  options.spool_directory = opening.keep(given["spool_directory"]);
  options.max_depth = nb::cast<uint64_t>(given["max_depth"]);
  options.max_nested_bytes = nb::cast<uint64_t>(given["max_nested_bytes"]);
  const gunrar_job_options limited = job_options(limits);
  options.max_members = limited.max_members;
  options.max_dictionary = limited.max_dictionary;
  options.max_key_rounds = limited.max_key_rounds;
  options.timeout_ms = limited.timeout_ms;
}

}  // namespace

Archive::Archive(nb::tuple used, const nb::dict& options, const nb::dict& limits)
    : used_(std::move(used)) {
  const auto opening = std::make_shared<Opening>();
  set_open_options(*opening, options, limits);
  has_passwords = !opening->passwords.empty();
  opening->options.context = nb::cast<const Context&>(used_[0]).handle;
  if (const nb::object on_sibling = used_[2]; !on_sibling.is_none()) {
    opening->options.on_sibling = call_on_sibling;
    opening->options.user = on_sibling.ptr();
  }
  // A file object is read on the caller's thread, where Ctrl-C reaches it.
  bool needs_own_thread = nb::cast<bool>(options["gets_signals"]);
  for (const nb::handle given : used_[1]) {
    if (nb::isinstance<Archive>(given)) {
      opening->outer = nb::cast<const Archive&>(given).handle;
      opening->index = nb::cast<uint64_t>(options["member"]);
      continue;
    }
    gunrar_source& source = opening->sources.emplace_back(GUNRAR_INIT(gunrar_source));
    if (nb::isinstance<nb::bytes>(given)) {
      source.path = opening->keep(given);
      continue;
    }
    needs_own_thread = false;
    if (nb::isinstance<nb::tuple>(given)) {
      source.descriptor = &opening->descriptors.emplace_back();
      if (!read_callback(given.ptr(), source, opening->descriptors.back())) {
        throw nb::python_error();
      }
    } else {
      const auto& view = views_.emplace_back(nb::cast<decltype(views_)::value_type>(given, false));
      source.data = view.size() != 0 ? view.data() : "";
      source.size = view.nbytes();
    }
  }
  if (needs_own_thread) {
    open_interruptibly(opening, used_);
  } else {
    opening->checks_signals = true;
    without_gil([&] { opening->open(); });
    if (opening->raised) {
      throw std::move(*opening->raised);
    }
  }
  handle = std::exchange(opening->archive, nullptr);
}

// Jobs and readers keep this object alive, so nothing reads the sources afterwards.
Archive::~Archive() {
  if (!is_exiting()) {
    without_gil([this] { gunrar_archive_close(handle); });
  }
}

}  // namespace gunrar::python
