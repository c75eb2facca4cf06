// Cross-entropy and soft Dice, as `lungaug_network::Loss` defines them, in three launches.

// Sums over the batch for one class. `sizes` is that of the probabilities plus that of the targets.
struct ClassSums {
    float targets, cross_entropy, intersection, sizes;
};

struct LossArguments {
    float* logits;
    const float* targets;
    // For each pixel, the log-sum-exp of its logits in x, and in y its weight: 1, or 0 if it is ignored.
    float2* by_pixel;
    ClassSums* by_class;
    int pixels, outputs;
    float cross_entropy, dice;

    __device__ int classes() const { return max(outputs, 2); }
    // A single logit is the foreground's, and the background's is then 0.
    __device__ int first_output_class() const { return classes() - outputs; }
    __device__ float logit(int label, int pixel) const {
        return label < first_output_class() ? 0.0f : logits[size_t(label - first_output_class()) * pixels + pixel];
    }
    __device__ float target(int label, int pixel) const { return targets[size_t(label) * pixels + pixel]; }

    // The derivative of the Dice term in one probability.
    __device__ float dice_derivative(int label, float target, float weight) const {
        float numerator = 2.0f * by_class[label].intersection + 1.0f;
        float denominator = by_class[label].sizes + 1.0f;
        if (label < first_output_class()) return 0.0f;
        return dice / outputs * (weight * numerator / denominator - 2.0f * target) / denominator;
    }
};

KERNEL loss_by_pixel(LossArguments args) {
    FOR_ITEMS(pixel, args.pixels) {
        float largest = args.logit(0, pixel);
        float sum_exp = 0.0f;
        float weight = 0.0f;
        for (int label = 1; label < args.classes(); label++) largest = fmaxf(largest, args.logit(label, pixel));
        for (int label = 0; label < args.classes(); label++) {
            sum_exp += expf(args.logit(label, pixel) - largest);
            weight += args.target(label, pixel);
        }
        args.by_pixel[pixel] = {largest + logf(sum_exp), weight};
    }
}

// The grid's z selects the class.
KERNEL loss_by_class(LossArguments args, Totals totals) {
    float terms[4][1] = {};
    FOR_ITEMS(pixel, args.pixels) {
        float2 softmax = args.by_pixel[pixel];
        float negative_log_probability = softmax.x - args.logit(blockIdx.z, pixel);
        float target = args.target(blockIdx.z, pixel);
        float probability = expf(-negative_log_probability);
        terms[0][0] += target;
        terms[1][0] += target * negative_log_probability;
        terms[2][0] += target * probability;
        terms[3][0] += target + probability * softmax.y;
    }
    grid_sum(terms, totals, [&](int label, const double* sums) {
        args.by_class[label] = {float(sums[0]), float(sums[1]), float(sums[2]), float(sums[3])};
    });
}

// Writes the loss, and replaces the logits by their gradient.
KERNEL loss_gradient(LossArguments args, float* loss) {
    float weight = 0.0f;
    float cross_entropy = 0.0f;
    float dice = 0.0f;
    for (int label = 0; label < args.classes(); label++) {
        ClassSums sums = args.by_class[label];
        weight += sums.targets;
        cross_entropy += sums.cross_entropy;
        if (label >= args.first_output_class()) dice += (2.0f * sums.intersection + 1.0f) / (sums.sizes + 1.0f);
    }
    float per_pixel = args.cross_entropy / fmaxf(weight, 1.0f);
    if (blockIdx.x == 0 && threadIdx.y == 0) {
        *loss = per_pixel * cross_entropy + args.dice * (1.0f - dice / args.outputs);
    }

    FOR_ITEMS(pixel, args.pixels) {
        float2 softmax = args.by_pixel[pixel];
        float mean_derivative = 0.0f;
        for (int label = args.first_output_class(); label < args.classes(); label++) {
            float probability = expf(args.logit(label, pixel) - softmax.x);
            mean_derivative += probability * args.dice_derivative(label, args.target(label, pixel), softmax.y);
        }
        for (int label = args.first_output_class(); label < args.classes(); label++) {
            float probability = expf(args.logit(label, pixel) - softmax.x);
            float target = args.target(label, pixel);
            float from_dice = probability * (args.dice_derivative(label, target, softmax.y) - mean_derivative);
            float from_cross_entropy = (probability * softmax.y - target) * per_pixel;
            int output = label - args.first_output_class();
            args.logits[size_t(output) * args.pixels + pixel] = from_dice + from_cross_entropy;
        }
    }
}
