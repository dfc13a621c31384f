#include "base/channel.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>

namespace gunrar::test {
namespace {

struct Item {
  char name = 0;
  Item* next = nullptr;
};

TEST(Channel, APreferredItemGoesFirstAndTheRestKeepTheirOrder) {
  for (const std::string expected : {"abcd", "bacd", "cabd"}) {
    std::array<Item, 4> items = {{{'a'}, {'b'}, {'c'}, {'d'}}};
    const auto is_preferred = [&](const Item& item) { return item.name == expected[0]; };
    Channel<Item> channel;
    channel.send(items[0]);
    channel.send(items[1]);
    channel.send(items[2]);
    std::string received(1, channel.receive(is_preferred)->name);
    channel.send(items[3]);
    channel.close();
    while (const Item* item = channel.receive(is_preferred)) {
      received += item->name;
    }
    EXPECT_EQ(received, expected);
  }
}

}  // namespace
}  // namespace gunrar::test
