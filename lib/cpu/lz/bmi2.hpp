// Variable shifts are most of the work of decoding symbols, and BMI2 lets them take their count
// from any register, not only from CL. So each codec's hot loop is compiled a second time, in a
// function marked with this.
#pragma once

#ifdef __x86_64__
#define GUNRAR_WITH_BMI2 __attribute__((target("bmi,bmi2")))
#else
#define GUNRAR_WITH_BMI2
#endif

namespace gunrar::cpu {

inline bool has_bmi2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

}  // namespace gunrar::cpu
