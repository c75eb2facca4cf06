// The forward pass between the convolutions.

// Copies `source`, activated and with each pixel 2x2 if `upsampled` is 1, into the top left of `out`. The rest becomes
// 0.
KERNEL gather(View source, int upsampled, View out) {
    int channel = thread_channel();
    Activation activate = activation(source, channel);
    FOR_ITEMS(pixel, out.pixels()) {
        Position at = out.position(pixel);
        int y = at.y >> upsampled;
        int x = at.x >> upsampled;
        Lanes values = {};
        if (source.contains(y, x)) values = activate(source.load(source.pixel(at.image, y, x), channel));
        out.store(pixel, channel, values);
    }
}

// The mean and the biased variance of each channel.
KERNEL batch_moments(View map, float* moments, Totals totals) {
    int channel = thread_channel();
    float terms[2][LANES] = {};
#pragma unroll 4
    FOR_ITEMS(pixel, map.pixels()) {
        Lanes values = map.load(pixel, channel);
        FOR_LANES(lane) {
            terms[0][lane] += values.at[lane];
            terms[1][lane] += values.at[lane] * values.at[lane];
        }
    }
    grid_sum(terms, totals, [&](int channel, const double* sums) {
        double mean = sums[0] / map.pixels();
        moments[2 * channel] = mean;
        moments[2 * channel + 1] = fmax(sums[1] / map.pixels() - mean * mean, 0.0);
    });
}

// The largest of the activated values that pool into `at`, and which of the four was the first to reach it.
__device__ Lanes window_max(const View& map, const Activation& activate, Position at, int channel,
                            int (&argmax)[LANES]) {
    Lanes largest;
#pragma unroll
    for (int tap = 0; tap < 4; tap++) {
        // Past an odd edge, a pixel is read again and loses to itself.
        int y = min(2 * at.y + tap / 2, map.height - 1);
        int x = min(2 * at.x + tap % 2, map.width - 1);
        Lanes values = activate(map.load(map.pixel(at.image, y, x), channel));
        FOR_LANES(lane) if (tap == 0 || values.at[lane] > largest.at[lane]) {
            largest.at[lane] = values.at[lane];
            argmax[lane] = tap;
        }
    }
    return largest;
}

KERNEL max_pool(View source, View out) {
    int channel = thread_channel();
    int argmax[LANES];
    Activation activate = activation(source, channel);
    FOR_ITEMS(pixel, out.pixels()) {
        out.store(pixel, channel, window_max(source, activate, out.position(pixel), channel, argmax));
    }
}

KERNEL add(View first, View second, View out) {
    int channel = thread_channel();
    Activation activate_first = activation(first, channel);
    Activation activate_second = activation(second, channel);
    FOR_ITEMS(pixel, out.pixels()) {
        Lanes values = activate_first(first.load(pixel, channel));
        Lanes others = activate_second(second.load(pixel, channel));
        FOR_LANES(lane) values.at[lane] += others.at[lane];
        out.store(pixel, channel, values);
    }
}
