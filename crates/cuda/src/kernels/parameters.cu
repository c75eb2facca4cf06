// Converts between the float32 parameters, in PyTorch's layout, and cuDNN's filters, which have their channels last.

struct FilterShape {
    // `rows` counts those of all the filter's slices.
    int outputs, rows, side, inputs;

    __device__ int count() const { return outputs * rows * side * inputs; }
    // The index in PyTorch's layout of the weight at this index in cuDNN's layout.
    __device__ int parameter(int index) const {
        int taps = rows * side;
        int output = index / (taps * inputs);
        return (output * inputs + index % inputs) * taps + index / inputs % taps;
    }
};

KERNEL pack_filters(FilterShape shape, const float* weights, Real* filters) {
    FOR_ITEMS(index, shape.count()) filters[index] = to_real(weights[shape.parameter(index)]);
}

// `filters` are those of maps in which each `fold` pixels of a row were folded into one, with `fold` times the
// channels. A weight then appears once for each folded pixel.
KERNEL unpack_gradient(FilterShape shape, int fold, const Real* filters, float* gradient) {
    FOR_ITEMS(index, shape.count()) {
        int input = index % shape.inputs;
        int tap = index / shape.inputs;
        int column = tap % shape.side;
        int row = tap / shape.side % shape.rows;
        int output = tap / (shape.rows * shape.side);
        float sum = 0.0f;
        for (int pixel = 0; pixel < fold; pixel++) {
            // The pixel that the tap reads, counted from the start of the folded pixel to the left.
            int read = fold + pixel + column - 1;
            int folded_row = (pixel * shape.outputs + output) * shape.rows + row;
            sum += to_float(filters[(folded_row * shape.side * fold + read) * shape.inputs + input]);
        }
        gradient[shape.parameter(index)] = sum;
    }
}
