// The 1x1 convolution into float32 logits, with one plane per output. `weights` ends with a bias for each output.

// Here a thread takes all the channels of its pixels.
KERNEL head(View map, const float* weights, int outputs, float* logits) {
    __shared__ Activation activate[MAX_CHANNELS / LANES];
    for (int group = threadIdx.y; group < map.channels / LANES; group += blockDim.y) {
        activate[group] = activation(map, group * LANES);
    }
    __syncthreads();
    FOR_ITEMS(pixel, map.pixels()) for (int output = 0; output < outputs; output++) {
        float logit = weights[outputs * map.channels + output];
#pragma unroll 4
        for (int channel = 0; channel < map.channels; channel += LANES) {
            Lanes values = activate[channel / LANES](map.load(pixel, channel));
            FOR_LANES(lane) logit += values.at[lane] * __ldg(weights + output * map.channels + channel + lane);
        }
        logits[size_t(output) * map.pixels() + pixel] = logit;
    }
}

KERNEL head_input_gradient(const float* upstream, const float* weights, int outputs, GradientTarget target) {
    write_gradient(target, [&](int pixel) {
        Lanes gradients = {};
        for (int output = 0; output < outputs; output++) {
            float logit_gradient = upstream[size_t(output) * target.map.pixels() + pixel];
            const float* filter = weights + output * target.map.channels + thread_channel();
            FOR_LANES(lane) gradients.at[lane] += logit_gradient * __ldg(filter + lane);
        }
        return gradients;
    });
}

// The grid's z selects the output.
KERNEL head_weight_gradient(View map, const float* upstream, float* gradient, Totals totals) {
    int channel = thread_channel();
    Activation activate = activation(map, channel);
    float terms[2][LANES] = {};
#pragma unroll 4
    FOR_ITEMS(pixel, map.pixels()) {
        Lanes values = activate(map.load(pixel, channel));
        float logit_gradient = upstream[size_t(blockIdx.z) * map.pixels() + pixel];
        FOR_LANES(lane) terms[0][lane] += logit_gradient * values.at[lane];
        terms[1][0] += logit_gradient;
    }
    grid_sum(terms, totals, [&](int weight, const double* sums) {
        gradient[weight] = sums[0];
        if (weight % map.channels == 0) gradient[gridDim.z * map.channels + weight / map.channels] = sums[1];
    });
}
