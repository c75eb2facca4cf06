// A stand-in for the CUDA libraries that runs the tuned executor on the CPU, loaded with LD_PRELOAD. It finds wrong
// sums, stray addresses, missing waits between streams and breaches of the rules of capture. It says nothing of speed.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>

struct Size {
    unsigned x, y, z;
};
struct Stream;
using Work = std::function<void()>;
// Takes a launch's grid, block and arguments, which it copies.
using Kernel = std::function<Work(Size, Size, void**)>;

void enqueue(Stream* stream, Work work);

inline void require(bool condition, const char* rule) {
    if (condition) return;
    std::fprintf(stderr, "the CUDA emulator stops: %s\n", rule);
    std::abort();
}

inline unsigned short to_bfloat16(float value) {
    unsigned bits = __builtin_bit_cast(unsigned, value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define SUCCEEDS(name) extern "C" int name() { return 0; }
#define CREATES(name, Type) extern "C" int name(Type** made) { return *made = new Type(), 0; }
