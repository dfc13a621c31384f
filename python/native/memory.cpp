// The memory that members are loaded to, and views of it.
#include <sys/mman.h>

#include <cstdlib>

#include "handles.hpp"

namespace gunrar::python {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kAlignment = 256;  // as DLPack asks

// It speaks DLPack, and on the host the buffer protocol too.
using View = nb::ndarray<nb::array_api, uint8_t, nb::ndim<1>, nb::c_contig>;

View view_of(const Memory& memory, uint64_t offset, size_t size) {
  if (offset > memory.size() || size > memory.size() - offset) {
    throw nb::index_error("the view does not lie within the memory");
  }
  const bool is_host = memory.device() == Memory::kHost;
  return {memory.data() + offset,
          {size},
          nb::find(memory),
          {},
          nb::dtype<uint8_t>(),
          is_host ? nb::device::cpu::value : nb::device::cuda::value,
          is_host ? 0 : memory.device()};
}

}  // namespace

Memory::Memory(uint64_t size, int device) : size_(size), device_(device) {
  void* memory = nullptr;
  const bool is_large = size >= 2 * kHugePageBytes;
  if (device != kHost) {
    check(without_gil([&] { return gunrar_device_allocate(device, size, &memory); }));
  } else if (posix_memalign(&memory, is_large ? kHugePageBytes : kAlignment,
                            std::max<uint64_t>(size, 1)) != 0) {
    const std::string message = "there is no room for " + std::to_string(size) + " bytes";
    throw Failure({GUNRAR_OUT_OF_MEMORY, GUNRAR_IO_NONE, 0, message.c_str(), ""});
  } else if (is_large) {
    // Faulting small pages in would take longer than decoding into them.
    madvise(memory, size, MADV_HUGEPAGE);
  }
  data_ = static_cast<uint8_t*>(memory);
}

Memory::Memory(nb::ndarray<nb::c_contig> array)
    : array_(std::move(array)),
      data_(static_cast<uint8_t*>(array_.data())),
      size_(array_.nbytes()),
      device_(kHost) {
  const int type = array_.device_type();
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
    device_ = array_.device_id();
  } else if (type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
    throw nb::value_error("the array is neither in host memory nor on a CUDA device");
  }
}

// Freeing device memory waits for the kernels that may still be reading it.
Memory::~Memory() {
  if (!array_.is_valid() && !is_exiting()) {
    without_gil(
        [this] { device_ == kHost ? std::free(data_) : gunrar_device_free(device_, data_); });
  }
}

void bind_memory(nb::module_& module) {
  nb::class_<Memory>(module, "Memory")
      .def(nb::init<uint64_t, int>())
      .def(nb::init<nb::ndarray<nb::c_contig>>(), nb::arg().noconvert())
      .def_prop_ro("size", &Memory::size)
      .def_prop_ro("device", &Memory::device)
      .def("view", view_of);
}

}  // namespace gunrar::python
