#include "base/status.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <thread>
#include <vector>

namespace gunrar::test {
namespace {

TEST(Status, ParticularsLiveAsLongAsAnyCopy) {
  std::optional<Status> first = Status(GUNRAR_CORRUPT, std::string(100, 'm'), "a.rar");
  const gunrar_error* error = first->error();
  Status updated;
  updated.update(*first);
  updated.update(Status(GUNRAR_CHECKSUM));
  Status assigned(GUNRAR_CANCELLED, "replaced");
  assigned = *first;
  first.reset();
  EXPECT_EQ(updated.error(), error);
  updated = {};
  EXPECT_TRUE(updated.ok());
  EXPECT_EQ(assigned.message(), std::string(100, 'm'));
  EXPECT_STREQ(error->path, "a.rar");
}

TEST(Status, ThatOfABareCodeOutlivesIt) {
  const gunrar_error* error = Status(GUNRAR_CHECKSUM).error();
  EXPECT_STREQ(error->message, status_message(GUNRAR_CHECKSUM));
  EXPECT_EQ(Status(GUNRAR_OK).error(), nullptr);
}

TEST(Status, CopiesMayBeMadeAndDroppedOnManyThreads) {
  std::vector<std::jthread> threads;
  const Status shared(GUNRAR_IO, "shared");
  while (threads.size() < 4) {
    threads.emplace_back([own = shared] {
      const std::vector<Status> copies(1000, own);
      EXPECT_EQ(copies.back().message(), "shared");
    });
  }
}

}  // namespace
}  // namespace gunrar::test
