// Sums over all pixels within one launch.

// Scratch memory that is zero before and after each launch.
// Blocks add in float64, so their order hardly shows in float32.
struct Totals {
    unsigned* finished_blocks;
    double* sums;
};

// Sums each of a thread's terms over the grid's x and the block's y. The last block to finish then calls
// `finish(column, sums)` for every column, which counts the threads' WIDTH values, then the grid's y, then its z.
template <int TERMS, int WIDTH, class Finish>
__device__ void grid_sum(const float (&terms)[TERMS][WIDTH], Totals totals, Finish finish) {
    __shared__ float tile[THREADS * WIDTH];
    __shared__ bool is_last;
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    int block_columns = blockDim.x * WIDTH;
    int first = (blockIdx.z * gridDim.y + blockIdx.y) * block_columns;
    int columns = gridDim.z * gridDim.y * block_columns;
#pragma unroll
    for (int term = 0; term < TERMS; term++) {
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) tile[thread * WIDTH + lane] = terms[term][lane];
        __syncthreads();
        if (thread < block_columns) {
            float sum = 0.0f;
#pragma unroll 8
            for (int row = 0; row < blockDim.y; row++) sum += tile[row * block_columns + thread];
            atomicAdd(totals.sums + term * columns + first + thread, double(sum));
        }
        __syncthreads();
    }

    __threadfence();
    __syncthreads();
    unsigned last = gridDim.x * gridDim.y * gridDim.z - 1;
    if (thread == 0) is_last = atomicInc(totals.finished_blocks, last) == last;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    for (int column = thread; column < columns; column += blockDim.x * blockDim.y) {
        double sums[TERMS];
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            unsigned long long* bits = (unsigned long long*)totals.sums + term * columns + column;
            sums[term] = __longlong_as_double(atomicExch(bits, 0));
        }
        finish(column, sums);
    }
}
