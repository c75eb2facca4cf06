// The forward pass between the convolutions.

// Copies `source`, activated and upsampled, into the top left of `out`. The rest becomes 0.
KERNEL gather(View source, Scaling upsampling, View out) {
    int channel = thread_channel();
    Activation activate = activation(source, channel);
    // The usual case needs none of the divisions that find a position.
    if (source.has_size_of(out)) {
        FOR_ITEMS(pixel, out.pixels()) out.store(pixel, channel, activate(source.load(pixel, channel)));
        return;
    }
    FOR_ITEMS(pixel, out.pixels()) {
        Position at = upsampling.coarse(out.position(pixel));
        Lanes values = {};
        if (source.contains(at)) values = activate(source.load(source.pixel(at), channel));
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

// `argmax` receives the tap that was the first to reach each maximum.
KERNEL max_pool(View source, Scaling pooling, View out, View argmax) {
    int channel = thread_channel();
    Activation activate = activation(source, channel);
    FOR_ITEMS(pixel, out.pixels()) {
        Position at = out.position(pixel);
        Lanes largest, taps;
        FOR_TAPS(tap) {
            Position fine = pooling.fine(at, tap);
            if (tap > 0 && !(pooling.has_tap(tap) && source.contains(fine))) continue;
            Lanes values = activate(source.load(source.pixel(fine), channel));
            FOR_LANES(lane) if (tap == 0 || values.at[lane] > largest.at[lane]) {
                largest.at[lane] = values.at[lane];
                taps.at[lane] = tap;
            }
        }
        out.store(pixel, channel, largest);
        argmax.store(pixel, channel, taps);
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
