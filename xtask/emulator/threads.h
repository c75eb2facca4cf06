// What our kernels use of CUDA C++. Blocks run one by one, and a block's threads take turns between its barriers.

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "emulator.h"

using std::max, std::min;

#define __device__
#define __global__
#define __launch_bounds__(threads)
#define __shared__ static
#define __ldg(address) (*(address))
#define __threadfence()
#define __uint_as_float(bits) __builtin_bit_cast(float, bits)
#define __longlong_as_double(bits) __builtin_bit_cast(double, bits)
// The kernels' one instruction in assembly.
#define asm(...) rounded = to_bfloat16(value)

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) float2 { float x, y; };

static float rsqrtf(float value) { return 1 / sqrtf(value); }
static void atomicAdd(double* sum, double value) { *sum += value; }
static unsigned atomicInc(unsigned* count, unsigned last) { return std::exchange(*count, *count < last ? *count + 1 : 0); }
static auto atomicExch(unsigned long long* word, unsigned long long value) { return std::exchange(*word, value); }

static Size threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler;
static struct { ucontext_t context; char stack[1 << 16]; } threads[THREADS];
static unsigned current, finished;
static Work body;

static void __syncthreads() { swapcontext(&threads[current].context, &scheduler); }

static void run_block() {
    unsigned count = blockDim.x * blockDim.y;
    require(count <= THREADS, "a block has too many threads");
    for (current = 0; current < count; current++) {
        auto& [context, stack] = threads[current];
        getcontext(&context);
        context.uc_stack = {stack, 0, sizeof stack};
        context.uc_link = &scheduler;
        makecontext(&context, [] { body(), finished++; }, 0);
    }
    for (finished = 0; finished == 0;) {
        // Either order must do, or a barrier is missing.
        bool is_reversed = std::rand() % 2;
        for (unsigned turn = 0; turn < count; turn++) {
            current = is_reversed ? count - 1 - turn : turn;
            threadIdx = {current % blockDim.x, current / blockDim.x, 0};
            swapcontext(&scheduler, &threads[current].context);
        }
    }
    require(finished == count, "all threads of a block must reach each barrier");
}

template <class... Arguments>
static Kernel emulate(void (*kernel)(Arguments...)) {
    return [=](Size grid, Size block, void** next) -> Work {
        std::tuple<Arguments...> arguments{*(Arguments*)*next++...};
        require(grid.x * grid.y * grid.z > 0, "a grid is empty");
        return [=] {
            gridDim = grid, blockDim = block, body = [&] { std::apply(kernel, arguments); };
            for (unsigned at = 0; at < grid.x * grid.y * grid.z; at++) {
                blockIdx = {at % grid.x, at / grid.x % grid.y, at / grid.x / grid.y};
                run_block();
            }
        };
    };
}

#define EXPORT(name) __attribute__((visibility("default"))) Kernel emulated_##name = emulate(name);
