// nvcomp-deflate FILE...
// nvCOMP's batched Deflate from device memory to device memory, on 64 KiB chunks that zlib packed
// at level 6. Prints one JSON object for each file, once its output has been compared with the
// original.
#include <cuda_runtime.h>
#include <nvcomp/deflate.h>
#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

using ByteVector = std::vector<Bytef>;

constexpr size_t kChunkBytes = 64 * 1024;
// More than any alignment that nvCOMP asks of its input.
constexpr size_t kAlignment = 16;
constexpr int kRuns = 9;

void require(bool condition, const char* complaint) {
  if (!condition) {
    throw std::runtime_error(complaint);
  }
}

void require_cuda(cudaError_t error) {
  require(error == cudaSuccess, cudaGetErrorString(error));
}

template <class T>
class DeviceList {
 public:
  explicit DeviceList(size_t count) : count_(count) {
    T* memory = nullptr;
    require_cuda(cudaMalloc(&memory, std::max<size_t>(count, 1) * sizeof(T)));
    memory_.reset(memory);
    require_cuda(cudaMemset(memory, 0xFF, count * sizeof(T)));
  }
  explicit DeviceList(const std::vector<T>& items) : DeviceList(items.size()) {
    require_cuda(cudaMemcpy(get(), items.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* get() const { return memory_.get(); }

  std::vector<T> read() const {
    std::vector<T> items(count_);
    require_cuda(cudaMemcpy(items.data(), get(), count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return items;
  }

 private:
  size_t count_;
  std::unique_ptr<T, decltype(&cudaFree)> memory_{nullptr, cudaFree};
};

ByteVector read_file(const char* path) {
  ByteVector bytes(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  require(file.good() && !bytes.empty(), "the file is empty or cannot be read");
  return bytes;
}

ByteVector deflate_chunk(const Bytef* chunk, size_t size) {
  z_stream stream{};
  require(deflateInit2(&stream, 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK,
          "zlib cannot start");
  ByteVector packed(deflateBound(&stream, size));
  stream.next_in = const_cast<Bytef*>(chunk);
  stream.avail_in = size;
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  require(status == Z_STREAM_END, "zlib cannot pack a chunk");
  return packed;
}

std::vector<ByteVector> deflate_chunks(const ByteVector& original,
                                       const std::vector<size_t>& sizes) {
  std::vector<ByteVector> chunks(sizes.size());
  const size_t threads = std::max(1U, std::thread::hardware_concurrency());
  std::vector<std::future<void>> workers;
  for (size_t first = 0; first < threads; ++first) {
    workers.push_back(std::async(std::launch::async, [&, first] {
      for (size_t i = first; i < chunks.size(); i += threads) {
        chunks[i] = deflate_chunk(&original[i * kChunkBytes], sizes[i]);
      }
    }));
  }
  for (std::future<void>& worker : workers) {
    worker.get();
  }
  return chunks;
}

void measure(const char* path) {
  const ByteVector original = read_file(path);
  std::vector<size_t> sizes;
  for (size_t at = 0; at < original.size(); at += kChunkBytes) {
    sizes.push_back(std::min(kChunkBytes, original.size() - at));
  }
  const size_t count = sizes.size();
  ByteVector packed;
  std::vector<size_t> packed_offsets, packed_sizes;
  for (const ByteVector& chunk : deflate_chunks(original, sizes)) {
    packed_offsets.push_back(packed.size());
    packed_sizes.push_back(chunk.size());
    packed.insert(packed.end(), chunk.begin(), chunk.end());
    packed.resize((packed.size() + kAlignment - 1) / kAlignment * kAlignment);
  }

  const DeviceList<Bytef> input(packed), output(original.size());
  std::vector<void*> sources, destinations;
  for (size_t i = 0; i < count; ++i) {
    sources.push_back(input.get() + packed_offsets[i]);
    destinations.push_back(output.get() + i * kChunkBytes);
  }
  const DeviceList<void*> source_list(sources), destination_list(destinations);
  const DeviceList<size_t> packed_size_list(packed_sizes), capacities(sizes), decoded_sizes(count);
  const DeviceList<nvcompStatus_t> statuses(count);
  const auto options = nvcompBatchedDeflateDecompressDefaultOpts;
  size_t scratch_bytes = 0;
  require(nvcompBatchedDeflateDecompressGetTempSizeAsync(
              count, kChunkBytes, options, &scratch_bytes, original.size()) == nvcompSuccess,
          "nvCOMP cannot size its scratch memory");
  const DeviceList<Bytef> scratch(scratch_bytes);

  const auto decode_seconds = [&] {
    const auto start = std::chrono::steady_clock::now();
    require(nvcompBatchedDeflateDecompressAsync(
                source_list.get(), packed_size_list.get(), capacities.get(), decoded_sizes.get(),
                count, scratch.get(), scratch_bytes, destination_list.get(), options,
                statuses.get(), nullptr) == nvcompSuccess,
            "nvCOMP cannot start decoding");
    require_cuda(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  decode_seconds();
  std::vector<double> seconds(kRuns);
  std::ranges::generate(seconds, decode_seconds);
  require(statuses.read() == std::vector(count, nvcompSuccess), "nvCOMP rejects a chunk");
  require(decoded_sizes.read() == sizes && output.read() == original, "wrong output");

  std::printf(R"({"bytes": %zu, "packed_bytes": %zu, "seconds": [)", original.size(),
              packed.size());
  for (int run = 0; run < kRuns; ++run) {
    std::printf("%s%.9f", run == 0 ? "" : ", ", seconds[run]);
  }
  std::printf("]}\n");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: nvcomp-deflate FILE...\n");
    return 2;
  }
  for (int i = 1; i < argc; ++i) {
    try {
      measure(argv[i]);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s: %s\n", argv[i], error.what());
      return 1;
    }
  }
  return 0;
}
