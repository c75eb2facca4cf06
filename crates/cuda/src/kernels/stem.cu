// The first convolution. Its one input channel does not suit the tensor cores.

// The SIDE x SIDE values around a position, in the slice that is `ahead` of its own.
template <int SIDE>
__device__ void window(const float* images, const View& map, Position at, int ahead, float (&values)[SIDE * SIDE]) {
    at.z += ahead;
    const float* centre = images + map.pixel(at);
#pragma unroll
    for (int tap = 0; tap < SIDE * SIDE; tap++) {
        int down = tap / SIDE - 1;
        int right = tap % SIDE - 1;
        bool is_inside = map.contains({at.image, at.z, at.y + down, at.x + right});
        values[tap] = is_inside ? __ldg(centre + down * map.width + right) : 0.0f;
    }
}

// The filters span `depth` slices.
template <int SIDE>
__device__ void stem(const float* images, const float* weights, int depth, const View& out) {
    const int TAPS = SIDE * SIDE;
    // A block's filters, by tap and then by its x, which is at most a warp. 3x3x3 filters do not fit in registers.
    __shared__ AlignedLanes filters[27][32];
    int channel = thread_channel();
    for (int tap = threadIdx.y; tap < depth * TAPS; tap += blockDim.y) {
        FOR_LANES(lane) filters[tap][threadIdx.x].at[lane] = weights[(channel + lane) * depth * TAPS + tap];
    }
    __syncthreads();
    FOR_ITEMS(pixel, out.pixels()) {
        Position at = out.position(pixel);
        Lanes sums = {};
        for (int slice = 0; slice < depth; slice++) {
            float values[TAPS];
            window<SIDE>(images, out, at, slice - depth / 2, values);
#pragma unroll
            for (int tap = 0; tap < TAPS; tap++) {
                AlignedLanes filter = filters[slice * TAPS + tap][threadIdx.x];
                FOR_LANES(lane) sums.at[lane] += filter.at[lane] * values[tap];
            }
        }
        out.store(pixel, channel, sums);
    }
}

// The grid's z selects the slice of the filters.
template <int SIDE>
__device__ void stem_gradient(const float* images, const View& upstream, float* gradient, Totals totals) {
    const int TAPS = SIDE * SIDE;
    int depth = gridDim.z;
    float terms[TAPS][LANES] = {};
    float values[TAPS];
    FOR_ITEMS(pixel, upstream.pixels()) {
        Lanes gradients = upstream.load(pixel, thread_channel());
        window<SIDE>(images, upstream, upstream.position(pixel), int(blockIdx.z) - depth / 2, values);
        FOR_LANES(lane) for (int tap = 0; tap < TAPS; tap++) terms[tap][lane] += gradients.at[lane] * values[tap];
    }
    grid_sum(terms, totals, [&](int column, const double* sums) {
        int channel = column % upstream.channels;
        int slice = column / upstream.channels;
        for (int tap = 0; tap < TAPS; tap++) gradient[(channel * depth + slice) * TAPS + tap] = sums[tap];
    });
}

KERNEL stem_3(const float* images, const float* weights, int depth, View out) { stem<3>(images, weights, depth, out); }
KERNEL stem_4(const float* images, const float* weights, int depth, View out) { stem<4>(images, weights, depth, out); }

KERNEL stem_gradient_3(const float* images, View upstream, float* gradient, Totals totals) {
    stem_gradient<3>(images, upstream, gradient, totals);
}

KERNEL stem_gradient_4(const float* images, View upstream, float* gradient, Totals totals) {
    stem_gradient<4>(images, upstream, gradient, totals);
}
