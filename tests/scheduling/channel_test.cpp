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

TEST(Channel, APreferredItemGoesFirstAndTheRestKeepTheirOrder) {
  for (const std::string expected : {"abcd", "bacd", "cabd"}) {
    std::array<Letter, 4> letters = {{{'a'}, {'b'}, {'c'}, {'d'}}};
    const auto is_preferred = [&](const Letter& letter) { return letter.name == expected[0]; };
    Channel<Letter> channel;
    channel.send(letters[0]);
    channel.send(letters[1]);
    channel.send(letters[2]);
    std::string received(1, channel.receive(is_preferred)->name);
    channel.send(letters[3]);
    channel.close();
    while (const Letter* letter = channel.receive(is_preferred)) {
      received += letter->name;
    }
    EXPECT_EQ(received, expected);
  }
}

}  // namespace
}  // namespace gunrar::test
