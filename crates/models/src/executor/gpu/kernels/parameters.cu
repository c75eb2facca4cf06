// Between the float32 parameters, in PyTorch's layout, and cuDNN's filters, which have their channels last.

struct Filters {
    int outputs, side, inputs;

    __device__ int count() const { return outputs * side * side * inputs; }
    // The place among the parameters of the weight at this place in cuDNN's layout.
    __device__ int parameter(int place) const {
        int taps = side * side, output = place / (taps * inputs);
        return (output * inputs + place % inputs) * taps + place / inputs % taps;
    }
};

KERNEL pack_filters(Filters shape, const float* weights, Real* filters) {
    FOR_ITEMS(place, shape.count()) filters[place] = narrow(weights[shape.parameter(place)]);
}

// `filters` are those of maps in which each `run` pixels of a row were taken for one, with `run` times the channels. A
// weight then stands once for each pixel of the run.
KERNEL unpack_gradient(Filters shape, int run, const Real* filters, float* gradient) {
    FOR_ITEMS(place, shape.count()) {
        int input = place % shape.inputs, tap = place / shape.inputs, column = tap % shape.side;
        int row = tap / shape.side % shape.side, output = tap / (shape.side * shape.side);
        float sum = 0.0f;
        for (int pixel = 0; pixel < run; pixel++) {
            // The pixel that the tap reads, counted from the start of the run to the left.
            int read = run + pixel + column - 1, wide_row = (pixel * shape.outputs + output) * shape.side + row;
            sum += widen(filters[(wide_row * shape.side * run + read) * shape.inputs + input]);
        }
        gradient[shape.parameter(place)] = sum;
    }
}
