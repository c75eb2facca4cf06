// The first convolution. Its one input channel does not suit the tensor cores.

template <int SIDE>
__device__ void window(const float* images, const View& map, int pixel, float (&values)[SIDE * SIDE]) {
    Position at = map.position(pixel);
#pragma unroll
    for (int tap = 0; tap < SIDE * SIDE; tap++) {
        int down = tap / SIDE - 1;
        int right = tap % SIDE - 1;
        values[tap] = map.contains(at.y + down, at.x + right) ? __ldg(images + pixel + down * map.width + right) : 0.0f;
    }
}

template <int SIDE>
__device__ void stem(const float* images, const float* weights, const View& out) {
    const int TAPS = SIDE * SIDE;
    int channel = thread_channel();
    float filters[LANES][TAPS], values[TAPS];
    FOR_LANES(lane) for (int tap = 0; tap < TAPS; tap++) filters[lane][tap] = weights[(channel + lane) * TAPS + tap];
    FOR_ITEMS(pixel, out.pixels()) {
        window<SIDE>(images, out, pixel, values);
        Lanes sums = {};
        FOR_LANES(lane) for (int tap = 0; tap < TAPS; tap++) sums.at[lane] += filters[lane][tap] * values[tap];
        out.store(pixel, channel, sums);
    }
}

template <int SIDE>
__device__ void stem_gradient(const float* images, const View& upstream, float* gradient, Totals totals) {
    const int TAPS = SIDE * SIDE;
    float terms[TAPS][LANES] = {};
    float values[TAPS];
    FOR_ITEMS(pixel, upstream.pixels()) {
        Lanes gradients = upstream.load(pixel, thread_channel());
        window<SIDE>(images, upstream, pixel, values);
        FOR_LANES(lane) for (int tap = 0; tap < TAPS; tap++) terms[tap][lane] += gradients.at[lane] * values[tap];
    }
    grid_sum(terms, totals, [&](int channel, const double* sums) {
        for (int tap = 0; tap < TAPS; tap++) gradient[channel * TAPS + tap] = sums[tap];
    });
}

KERNEL stem_3(const float* images, const float* weights, View out) { stem<3>(images, weights, out); }
KERNEL stem_4(const float* images, const float* weights, View out) { stem<4>(images, weights, out); }

KERNEL stem_gradient_3(const float* images, View upstream, float* gradient, Totals totals) {
    stem_gradient<3>(images, upstream, gradient, totals);
}

KERNEL stem_gradient_4(const float* images, View upstream, float* gradient, Totals totals) {
    stem_gradient<4>(images, upstream, gradient, totals);
}
