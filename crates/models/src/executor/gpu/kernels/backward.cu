// The way back, between the convolutions.

// Where the gradient of an operation's input goes.
struct Sink {
    View map, gradient;
    // If the gradient is now complete and must pass batch norm: for each channel, the sum of what passes the ReLU times
    // the standardised value, and the sum of what passes.
    float* norm_sums;
    Totals totals;
    int adds, stores;
};

// Enters `arriving(pixel)` for every pixel, and takes batch norm's sums on the way.
template <class Arriving>
__device__ void fill(const Sink& sink, Arriving arriving) {
    int channel = own_channel();
    Activation activate = activation(sink.map, channel);
    Lanes means;
    FOR_LANES(lane) means.at[lane] = sink.norm_sums ? sink.map.moments[2 * (channel + lane)] : 0.0f;
    float terms[2][LANES] = {};
    FOR_ITEMS(pixel, sink.map.pixels()) {
        Lanes before = {}, earlier = {};
        if (sink.norm_sums) before = sink.map.load(pixel, channel);
        if (sink.adds) earlier = sink.gradient.load(pixel, channel);
        Lanes slopes = arriving(pixel), after = activate(before);
        FOR_LANES(lane) {
            slopes.at[lane] += earlier.at[lane];
            float passed = after.at[lane] > 0.0f ? slopes.at[lane] : 0.0f;
            terms[0][lane] += passed * (before.at[lane] - means.at[lane]);
            terms[1][lane] += passed;
        }
        if (sink.stores) sink.gradient.store(pixel, channel, slopes);
    }
    if (!sink.norm_sums) return;
    total(terms, sink.totals, [&](int channel, const double* sums) {
        sink.norm_sums[2 * channel] = sums[0] * per_std(sink.map, channel);
        sink.norm_sums[2 * channel + 1] = sums[1];
    });
}

// The gradient of `gather`.
KERNEL enter(View arriving, Sink sink) {
    fill(sink, [&](int pixel) {
        Place at = sink.map.place(pixel);
        return arriving.load(arriving.pixel(at.image, at.y, at.x), own_channel());
    });
}

KERNEL enter_halved(View arriving, Sink sink) {
    fill(sink, [&](int pixel) {
        Place at = sink.map.place(pixel);
        Lanes sums = {};
#pragma unroll
        for (int tap = 0; tap < 4; tap++) {
            int y = 2 * at.y + tap / 2, x = 2 * at.x + tap % 2;
            Lanes slopes = {};
            if (arriving.holds(y, x)) slopes = arriving.load(arriving.pixel(at.image, y, x), own_channel());
            FOR_LANES(lane) sums.at[lane] += slopes.at[lane];
        }
        return sums;
    });
}

KERNEL pool_gradient(View arriving, Sink sink) {
    int channel = own_channel();
    Activation activate = activation(sink.map, channel);
    fill(sink, [&](int pixel) {
        Place at = sink.map.place(pixel), pooled = {at.image, at.y / 2, at.x / 2};
        int winners[LANES];
        Lanes slopes = arriving.load(arriving.pixel(pooled.image, pooled.y, pooled.x), channel);
        largest(sink.map, activate, pooled, channel, winners);
        FOR_LANES(lane) if (winners[lane] != at.y % 2 * 2 + at.x % 2) slopes.at[lane] = 0.0f;
        return slopes;
    });
}

// Takes `arriving` back through ReLU and batch norm, given the sums that `fill` took.
KERNEL norm_gradient(View map, View arriving, const float* norm_sums, View out, float* weight_gradient) {
    int first = own_channel();
    Activation activate = activation(map, first);
    Lanes means, tilts, levels;
    FOR_LANES(lane) {
        int channel = first + lane;
        float of_factor = norm_sums[2 * channel], of_offset = norm_sums[2 * channel + 1];
        means.at[lane] = map.moments[2 * channel];
        tilts.at[lane] = of_factor * per_std(map, channel) / map.pixels();
        levels.at[lane] = of_offset / map.pixels();
        if (blockIdx.x == 0 && threadIdx.y == 0) {
            weight_gradient[channel] = of_factor;
            weight_gradient[map.channels + channel] = of_offset;
        }
    }
    FOR_ITEMS(pixel, map.pixels()) {
        Lanes before = map.load(pixel, first), slopes = arriving.load(pixel, first), after = activate(before);
        FOR_LANES(lane) {
            float given_back = fmaf(before.at[lane] - means.at[lane], tilts.at[lane], levels.at[lane]);
            slopes.at[lane] = ((after.at[lane] > 0.0f ? slopes.at[lane] : 0.0f) - given_back) * activate.scale.at[lane];
        }
        out.store(pixel, first, slopes);
    }
}

KERNEL bias_gradient(View arriving, float* gradient, Totals totals) {
    float terms[1][LANES] = {};
    FOR_ITEMS(pixel, arriving.pixels()) {
        Lanes slopes = arriving.load(pixel, own_channel());
        FOR_LANES(lane) terms[0][lane] += slopes.at[lane];
    }
    total(terms, totals, [&](int channel, const double* sums) { gradient[channel] = sums[0]; });
}
