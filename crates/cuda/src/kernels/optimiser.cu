// One optimiser step, as `lungaug_network::OptimiserStep` defines it.

struct OptimiserStep {
    float first_moment_decay, gradient_weight;
    float second_moment_decay, squared_gradient_weight;
    float denominator_scale, denominator_offset;
    float parameter_decay;
};

// `state` holds `count` parameters, then as many first moments, then as many second moments.
KERNEL optimiser_step(OptimiserStep step, int count, const float* gradients, float* state) {
    float* first_moments = state + count;
    float* second_moments = first_moments + count;
    FOR_ITEMS(index, count) {
        float gradient = gradients[index];
        float parameter = state[index];
        float first = step.first_moment_decay * first_moments[index] + step.gradient_weight * gradient;
        float second =
            step.second_moment_decay * second_moments[index] + step.squared_gradient_weight * gradient * gradient;
        float denominator = step.denominator_scale * sqrtf(second) + step.denominator_offset;
        state[index] = step.parameter_decay * parameter - first / denominator;
        first_moments[index] = first;
        second_moments[index] = second;
    }
}
