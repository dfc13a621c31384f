// A job's limits, and its running account against them.
#pragma once

#include <atomic>

#include "archive/archive.hpp"

namespace gunrar {

class Limits {
 public:
  Limits(const gunrar_job_options& options, const Archive& archive);

  [[nodiscard]] uint64_t max_key_rounds() const { return max_key_rounds_; }
  Status check_member_count(uint64_t count) const;
  Status check_dictionary(uint64_t size) const;
  // Books `bytes` of decoding, or books nothing and says which limit they would pass.
  Status charge(uint64_t bytes);
  [[nodiscard]] uint64_t charged() const { return charged_; }

 private:
  const Archive& archive_;
  uint64_t max_output_bytes_, max_members_, max_dictionary_, max_ratio_, max_key_rounds_;
  std::atomic<uint64_t> charged_ = 0;
};

}  // namespace gunrar
