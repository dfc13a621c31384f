// Binary search over numbers rather than over a container.
#pragma once

namespace gunrar {

// The first number from `first` up to `end` for which `holds` is false, or else `end`. It must be
// true for all numbers before that one, and false for all after.
template <class Number, class Predicate>
Number first_where_not(Number first, Number end, Predicate holds) {
  while (first < end) {
    const Number middle = first + (end - first) / 2;
    if (holds(middle)) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

}  // namespace gunrar
