// The backward pass between the convolutions.

// Where the gradient of an operation's input goes.
struct GradientTarget {
    View map, gradient;
    // Null, unless this launch completes the gradient of a batch norm's output. It then receives the gradients of each
    // channel's weight and bias.
    float* norm_sums;
    Totals totals;
    // Whether to add to what `gradient` holds.
    int accumulates;
    // 0 if cuDNN has already written the gradient, and only the sums are wanted.
    int stores;
};

// Writes `upstream(pixel)` for every pixel, and takes batch norm's sums on the way.
template <class Upstream>
__device__ void write_gradient(const GradientTarget& target, Upstream upstream) {
    int channel = thread_channel();
    Activation activate = activation(target.map, channel);
    Lanes means;
    FOR_LANES(lane) means.at[lane] = target.norm_sums ? target.map.moments[2 * (channel + lane)] : 0.0f;
    float terms[2][LANES] = {};
    FOR_ITEMS(pixel, target.map.pixels()) {
        Lanes raw = {};
        Lanes accumulated = {};
        if (target.norm_sums) raw = target.map.load(pixel, channel);
        if (target.accumulates) accumulated = target.gradient.load(pixel, channel);
        Lanes gradients = upstream(pixel);
        Lanes activated = activate(raw);
        FOR_LANES(lane) {
            gradients.at[lane] += accumulated.at[lane];
            float after_relu = activated.at[lane] > 0.0f ? gradients.at[lane] : 0.0f;
            terms[0][lane] += after_relu * (raw.at[lane] - means.at[lane]);
            terms[1][lane] += after_relu;
        }
        if (target.stores) target.gradient.store(pixel, channel, gradients);
    }
    if (!target.norm_sums) return;
    grid_sum(terms, target.totals, [&](int channel, const double* sums) {
        target.norm_sums[2 * channel] = sums[0] * inverse_std(target.map, channel);
        target.norm_sums[2 * channel + 1] = sums[1];
    });
}

// The gradient of `gather`.
KERNEL accumulate(View upstream, GradientTarget target) {
    bool is_padded = !upstream.has_size_of(target.map);
    write_gradient(target, [&](int pixel) {
        return upstream.load(is_padded ? upstream.pixel(target.map.position(pixel)) : pixel, thread_channel());
    });
}

// The gradient of `gather` with upsampling: the sum of each pixel's copies.
KERNEL accumulate_downsampled(View upstream, Scaling upsampling, GradientTarget target) {
    write_gradient(target, [&](int pixel) {
        Position at = target.map.position(pixel);
        Lanes sums = {};
        FOR_TAPS(tap) {
            Position fine = upsampling.fine(at, tap);
            if (!upsampling.has_tap(tap) || !upstream.contains(fine)) continue;
            Lanes gradients = upstream.load(upstream.pixel(fine), thread_channel());
            FOR_LANES(lane) sums.at[lane] += gradients.at[lane];
        }
        return sums;
    });
}

KERNEL max_pool_backward(View upstream, Scaling pooling, View argmax, GradientTarget target) {
    write_gradient(target, [&](int pixel) {
        Position at = target.map.position(pixel);
        int pooled = upstream.pixel(pooling.coarse(at));
        Lanes gradients = upstream.load(pooled, thread_channel());
        Lanes taps = argmax.load(pooled, thread_channel());
        FOR_LANES(lane) if (taps.at[lane] != pooling.tap_of(at)) gradients.at[lane] = 0.0f;
        return gradients;
    });
}

// Takes `upstream` back through ReLU and batch norm, given the sums that `write_gradient` took.
KERNEL norm_gradient(View map, View upstream, const float* norm_sums, View out, float* weight_gradient) {
    int first = thread_channel();
    Activation activate = activation(map, first);
    Lanes means, through_variance, through_mean;
    FOR_LANES(lane) {
        int channel = first + lane;
        float of_weight = norm_sums[2 * channel];
        float of_bias = norm_sums[2 * channel + 1];
        means.at[lane] = map.moments[2 * channel];
        through_variance.at[lane] = of_weight * inverse_std(map, channel) / map.pixels();
        through_mean.at[lane] = of_bias / map.pixels();
        if (blockIdx.x == 0 && threadIdx.y == 0) {
            weight_gradient[channel] = of_weight;
            weight_gradient[map.channels + channel] = of_bias;
        }
    }
    FOR_ITEMS(pixel, map.pixels()) {
        Lanes raw = map.load(pixel, first);
        Lanes gradients = upstream.load(pixel, first);
        Lanes activated = activate(raw);
        FOR_LANES(lane) {
            float correction = fmaf(raw.at[lane] - means.at[lane], through_variance.at[lane], through_mean.at[lane]);
            float after_relu = activated.at[lane] > 0.0f ? gradients.at[lane] : 0.0f;
            gradients.at[lane] = (after_relu - correction) * activate.scale.at[lane];
        }
        out.store(pixel, first, gradients);
    }
}

KERNEL bias_gradient(View upstream, float* gradient, Totals totals) {
    float terms[1][LANES] = {};
    FOR_ITEMS(pixel, upstream.pixels()) {
        Lanes gradients = upstream.load(pixel, thread_channel());
        FOR_LANES(lane) terms[0][lane] += gradients.at[lane];
    }
    grid_sum(terms, totals, [&](int channel, const double* sums) { gradient[channel] = sums[0]; });
}
