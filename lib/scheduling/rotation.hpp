// The order in which jobs take turns, at the CPU's workers and at the GPU.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "base/assert.hpp"

namespace gunrar {

// What the weights of the jobs that take turns may add up to.
inline constexpr unsigned kRotationCapacity = 64;

// A round-robin queue of the items that have work to do, ordered by priority and then by ticket. An
// item keeps its ticket while it is not queued, and gets a new one when it has had its turn.
//
// If thousands of long jobs all took turns, all would hold memory and descriptors at once, and none
// would end early. So a job has a weight, and does not begin while the queued jobs that have begun
// weigh kRotationCapacity. One that is not queued, as when its caller has stalled, does not count.
//
// `Item` has a member `seat`. Nothing here allocates, so nothing can fail. Not thread-safe.
template <class Item>
class Rotation {
  struct Key {
    int64_t priority;
    uint64_t ticket;

    bool operator<(const Key& other) const {
      return priority != other.priority ? priority > other.priority : ticket < other.ticket;
    }
  };
  using Line = std::map<Key, std::shared_ptr<Item>>;

 public:
  class Seat {
   public:
    explicit Seat(int64_t priority) : key_{priority, kNoTicket} {
      Line scratch{{key_, nullptr}};
      node_ = scratch.extract(key_);
    }

    // Before the item is first added. Zero is for a short job, which never has to wait to begin.
    void set_weight(unsigned weight) { weight_ = weight; }
    [[nodiscard]] bool is_short() const { return weight_ == 0; }
    [[nodiscard]] bool outranks(const Seat& other) const {
      return key_.priority > other.key_.priority;
    }
    [[nodiscard]] bool is_taken() const { return node_.empty(); }

   private:
    friend class Rotation;
    static constexpr uint64_t kNoTicket = 0;

    Key key_;
    unsigned weight_ = 0;
    bool has_begun_ = false;
    typename Line::node_type node_;  // its node of a Line, kept here while it is not queued
  };

  [[nodiscard]] bool empty() const { return begun_.empty() && waiting_.empty(); }

  // Does nothing if the item is queued already.
  void add(std::shared_ptr<Item> item) {
    Seat& seat = item->seat;
    if (seat.is_taken()) {
      return;
    }
    if (seat.key_.ticket == Seat::kNoTicket) {
      seat.key_.ticket = ++last_ticket_;
    }
    seat.has_begun_ |= seat.is_short();
    begun_weight_ += seat.has_begun_ ? seat.weight_ : 0;
    seat.node_.key() = seat.key_;
    seat.node_.mapped() = std::move(item);
    line_of(seat).insert(std::exchange(seat.node_, {}));
  }

  std::shared_ptr<Item> remove(Item& item) {
    Seat& seat = item.seat;
    GUNRAR_ASSERT(seat.is_taken());
    begun_weight_ -= seat.has_begun_ ? seat.weight_ : 0;
    seat.node_ = line_of(seat).extract(seat.key_);
    return std::move(seat.node_.mapped());
  }

  // The item whose turn it is. There must be one.
  const std::shared_ptr<Item>& front() {
    while (!waiting_.empty() && may_begin(*waiting_.begin()->second)) {
      std::shared_ptr<Item> item = remove(*waiting_.begin()->second);
      item->seat.has_begun_ = true;
      add(std::move(item));
    }
    return begun_.begin()->second;
  }

  // These two work whether or not the item is queued.
  void send_to_back(Item& item) {
    change(item, [this](Seat& seat) { seat.key_.ticket = ++last_ticket_; });
  }
  void put_first(Item& item) {
    change(item, [](Seat& seat) {
      seat.key_.priority = INT64_MAX;
      seat.has_begun_ = true;
    });
  }

 private:
  Line& line_of(const Seat& seat) { return seat.has_begun_ ? begun_ : waiting_; }

  [[nodiscard]] bool may_begin(const Item& item) const {
    return begun_.empty() || begun_weight_ + item.seat.weight_ <= kRotationCapacity ||
           item.seat.key_.priority > begun_.begin()->first.priority;
  }

  template <class Change>
  void change(Item& item, Change apply) {
    std::shared_ptr<Item> removed = item.seat.is_taken() ? remove(item) : nullptr;
    apply(item.seat);
    if (removed) {
      add(std::move(removed));
    }
  }

  Line begun_, waiting_;
  unsigned begun_weight_ = 0;
  uint64_t last_ticket_ = 0;
};

}  // namespace gunrar
