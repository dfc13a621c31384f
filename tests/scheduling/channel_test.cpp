#include "scheduling/channel.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>

namespace gunrar::test {
namespace {

struct Letter {
  char name = 0;
  Letter* next = nullptr;
};

TEST(Channel, ItemsKeepTheirOrderAndOutlastItsClosing) {
  std::array<Letter, 3> letters = {{{'a'}, {'b'}, {'c'}}};
  Channel<Letter> channel;
  channel.send(letters[0]);
  EXPECT_FALSE(channel.empty());
  std::string received(1, channel.receive()->name);
  EXPECT_TRUE(channel.empty());
  channel.send(letters[1]);
  channel.send(letters[2]);
  channel.send(letters[0]);
  channel.close();
  while (const Letter* letter = channel.receive()) {
    received += letter->name;
  }
  EXPECT_EQ(received, "abca");
}

}  // namespace
}  // namespace gunrar::test
