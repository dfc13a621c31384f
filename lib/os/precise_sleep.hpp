#pragma once

namespace gunrar {

// Makes the calling thread's sleeps end within a microsecond of their time. By default they may be
// 50 late.
void make_sleeps_precise();

}  // namespace gunrar
