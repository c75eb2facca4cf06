// Cross-entropy and soft Dice, as `lungaug_kernels::Loss` defines them, in three launches.

// Over the batch, for one class.
struct ClassSums {
    float shares, entropy, overlap, sizes;
};

struct Scoring {
    float* logits;
    const float* targets;
    // For each pixel, the logarithm of softmax's divisor and how much the pixel counts.
    float2* by_pixel;
    ClassSums* by_class;
    int pixels, outputs;
    float cross_entropy, dice;

    __device__ int classes() const { return max(outputs, 2); }
    // A single logit is the second of two, and the first is 0.
    __device__ int implied() const { return classes() - outputs; }
    __device__ float logit(int label, int pixel) const {
        return label < implied() ? 0.0f : logits[size_t(label - implied()) * pixels + pixel];
    }
    __device__ float share(int label, int pixel) const { return targets[size_t(label) * pixels + pixel]; }

    // The slope of the Dice term in one probability.
    __device__ float dice_slope(int label, float share, float counted) const {
        float above = 2.0f * by_class[label].overlap + 1.0f, below = by_class[label].sizes + 1.0f;
        return label < implied() ? 0.0f : dice / outputs * (counted * above / below - 2.0f * share) / below;
    }
};

KERNEL loss_by_pixel(Scoring scoring) {
    FOR_ITEMS(pixel, scoring.pixels) {
        float most = scoring.logit(0, pixel), odds = 0.0f, counted = 0.0f;
        for (int label = 1; label < scoring.classes(); label++) most = fmaxf(most, scoring.logit(label, pixel));
        for (int label = 0; label < scoring.classes(); label++) {
            odds += expf(scoring.logit(label, pixel) - most);
            counted += scoring.share(label, pixel);
        }
        scoring.by_pixel[pixel] = {most + logf(odds), counted};
    }
}

// The grid's z selects the class.
KERNEL loss_by_class(Scoring scoring, Totals totals) {
    float terms[4][1] = {};
    FOR_ITEMS(pixel, scoring.pixels) {
        float2 own = scoring.by_pixel[pixel];
        float surprise = own.x - scoring.logit(blockIdx.z, pixel), share = scoring.share(blockIdx.z, pixel);
        float probability = expf(-surprise);
        terms[0][0] += share;
        terms[1][0] += share * surprise;
        terms[2][0] += share * probability;
        terms[3][0] += share + probability * own.y;
    }
    total(terms, totals, [&](int label, const double* sums) {
        scoring.by_class[label] = {float(sums[0]), float(sums[1]), float(sums[2]), float(sums[3])};
    });
}

// Writes the loss, and replaces the logits by their gradient.
KERNEL loss_gradient(Scoring scoring, float* loss) {
    float counted = 0.0f, entropy = 0.0f, dice = 0.0f;
    for (int label = 0; label < scoring.classes(); label++) {
        ClassSums sums = scoring.by_class[label];
        counted += sums.shares;
        entropy += sums.entropy;
        if (label >= scoring.implied()) dice += (2.0f * sums.overlap + 1.0f) / (sums.sizes + 1.0f);
    }
    float per_pixel = scoring.cross_entropy / fmaxf(counted, 1.0f);
    if (blockIdx.x == 0 && threadIdx.y == 0) *loss = per_pixel * entropy + scoring.dice * (1.0f - dice / scoring.outputs);

    FOR_ITEMS(pixel, scoring.pixels) {
        float2 own = scoring.by_pixel[pixel];
        float mean_slope = 0.0f;
        for (int label = scoring.implied(); label < scoring.classes(); label++) {
            float probability = expf(scoring.logit(label, pixel) - own.x);
            mean_slope += probability * scoring.dice_slope(label, scoring.share(label, pixel), own.y);
        }
        for (int label = scoring.implied(); label < scoring.classes(); label++) {
            float probability = expf(scoring.logit(label, pixel) - own.x), share = scoring.share(label, pixel);
            scoring.logits[size_t(label - scoring.implied()) * scoring.pixels + pixel] =
                probability * (scoring.dice_slope(label, share, own.y) - mean_slope) + (probability * own.y - share) * per_pixel;
        }
    }
}
