// An optimiser's step, as `lungaug_kernels::Update` defines it.

struct Update {
    float mean[2], squares[2], divisor[2], kept;
};

// `state` holds the parameters, the means and the squares.
KERNEL update(Update step, int count, const float* gradient, float* state) {
    float *means = state + count, *squares = means + count;
    FOR_ITEMS(at, count) {
        float slope = gradient[at], parameter = state[at];
        float mean = step.mean[0] * means[at] + step.mean[1] * slope;
        float square = step.squares[0] * squares[at] + step.squares[1] * slope * slope;
        state[at] = step.kept * parameter - mean / (step.divisor[0] * sqrtf(square) + step.divisor[1]);
        means[at] = mean;
        squares[at] = square;
    }
}
