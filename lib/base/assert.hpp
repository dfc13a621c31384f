// Invariants that test builds check. They guard against mistakes in this code, never against input:
// what an archive can cause gets a Status.
#pragma once

#ifdef GUNRAR_ASSERTIONS
#include <cstdio>
#include <cstdlib>

#define GUNRAR_ASSERT(...)                                                                         \
  ((__VA_ARGS__)                                                                                   \
       ? static_cast<void>(0)                                                                      \
       : (std::fprintf(stderr, "%s:%d: invariant broken: %s\n", __FILE__, __LINE__, #__VA_ARGS__), \
          std::abort()))
#else
// The condition is compiled, so that it cannot rot, but it is not evaluated.
#define GUNRAR_ASSERT(...) static_cast<void>(sizeof(!(__VA_ARGS__)))
#endif
