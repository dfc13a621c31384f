// What the system knows of the calling thread.
#pragma once

namespace gunrar {

// The number of the core that it runs on, which may change at any moment; -1 if unknown.
int current_core();

// Makes its sleeps end within a microsecond of their time. By default they may be 50 late.
void make_sleeps_precise();

}  // namespace gunrar
