// Channels-last convolutions, as plain loops.

#include <array>
#include <vector>

#include "emulator.h"

struct Handle {
    Stream* stream;
};

struct Shape {
    bool is_float;
    int first, channels, height, width;

    size_t count() const { return size_t(first) * channels * height * width; }
    size_t at(int index, int y, int x) const { return ((size_t(index) * height + y) * width + x) * channels; }
};

struct Convolution {
    int padding, stride;
};

enum Operand { INPUT, FILTERS, OUTPUT };

static void compute(Operand result, std::array<Shape, 3> shapes, std::array<void*, 3> data, Convolution operation) {
    auto [in, filters, out] = shapes;
    std::vector<float> values[3];
    for (Operand operand : {INPUT, FILTERS, OUTPUT}) {
        values[operand].resize(shapes[operand].count());
        for (size_t at = 0; operand != result && at < values[operand].size(); at++) {
            values[operand][at] = in.is_float ? ((float*)data[operand])[at]
                                              : __builtin_bit_cast(float, ((unsigned short*)data[operand])[at] << 16);
        }
    }
    for (int pixel = 0; pixel < out.first * out.height * out.width; pixel++) {
        for (int tap = 0; tap < filters.height * filters.width; tap++) {
            int y = pixel / out.width % out.height * operation.stride + tap / filters.width - operation.padding;
            int x = pixel % out.width * operation.stride + tap % filters.width - operation.padding;
            if (y < 0 || x < 0 || y >= in.height || x >= in.width) continue;
            float* input = &values[INPUT][in.at(pixel / out.width / out.height, y, x)];
            for (int number = 0; number < out.channels; number++) {
                float* filter = &values[FILTERS][filters.at(number, 0, tap)];
                float &output = values[OUTPUT][out.at(0, 0, pixel) + number];
                float sum = 0;
                for (int channel = 0; channel < in.channels; channel++) {
                    if (result == OUTPUT) sum += input[channel] * filter[channel];
                    else if (result == INPUT) input[channel] += output * filter[channel];
                    else filter[channel] += output * input[channel];
                }
                output += sum;
            }
        }
    }
    for (size_t at = 0; at < values[result].size(); at++) {
        if (in.is_float) ((float*)data[result])[at] = values[result][at];
        else ((unsigned short*)data[result])[at] = to_bfloat16(values[result][at]);
    }
}

static int launch(Handle* handle, Operand result, std::array<Shape, 3> shapes, std::array<void*, 3> data,
                  Convolution operation) {
    auto [in, filters, out] = shapes;
    auto side = [&](int size) { return (size + 2 * operation.padding - filters.width) / operation.stride + 1; };
    require(in.channels == filters.channels && out.channels == filters.first, "the channels do not fit the filters");
    require(out.height == side(in.height) && out.width == side(in.width), "the output does not fit the input");
    for (void* address : data) require(size_t(address) % 16 == 0, "cuDNN needs operands aligned to 16 bytes");
    enqueue(handle->stream, [=] { compute(result, shapes, data, operation); });
    return 0;
}

// The caller's entries are zeroed, which reads as algorithm 0 with success.
#define HAS_ONE_ALGORITHM(pass)                                                                                      \
    extern "C" int cudnnGetConvolution##pass##Algorithm_v7(void*, void*, void*, void*, void*, int, int* count) {     \
        return *count = 1, 0;                                                                                        \
    }                                                                                                                \
    extern "C" int cudnnGetConvolution##pass##WorkspaceSize(void*, Shape* of, void*, void*, void*, int, size_t* bytes) { \
        return *bytes = of->count(), 0;                                                                              \
    }

HAS_ONE_ALGORITHM(Forward)
HAS_ONE_ALGORITHM(BackwardData)
HAS_ONE_ALGORITHM(BackwardFilter)
CREATES(cudnnCreate, Handle)
CREATES(cudnnCreateTensorDescriptor, Shape)
CREATES(cudnnCreateFilterDescriptor, Shape)
CREATES(cudnnCreateConvolutionDescriptor, Convolution)
SUCCEEDS(cudnnDestroy)
SUCCEEDS(cudnnDestroyTensorDescriptor)
SUCCEEDS(cudnnDestroyFilterDescriptor)
SUCCEEDS(cudnnDestroyConvolutionDescriptor)
SUCCEEDS(cudnnSetConvolutionMathType)

extern "C" {
int cudnnSetStream(Handle* handle, Stream* stream) {
    handle->stream = stream;
    return 0;
}

int cudnnSetTensor4dDescriptor(Shape* shape, int, int type, int n, int c, int h, int w) {
    *shape = {type == 0, n, c, h, w};
    return 0;
}

int cudnnSetFilter4dDescriptor(Shape* shape, int type, int, int k, int c, int h, int w) {
    *shape = {type == 0, k, c, h, w};
    return 0;
}

int cudnnSetConvolution2dDescriptor(Convolution* operation, int padding, int, int stride) {
    *operation = {padding, stride};
    return 0;
}

int cudnnConvolutionForward(Handle* handle, void*, Shape* x, void* input, Shape* w, void* filters,
                            Convolution* operation, int, void*, size_t, void*, Shape* y, void* output) {
    return launch(handle, OUTPUT, {*x, *w, *y}, {input, filters, output}, *operation);
}

int cudnnConvolutionBackwardData(Handle* handle, void*, Shape* w, void* filters, Shape* y, void* output,
                                 Convolution* operation, int, void*, size_t, void*, Shape* x, void* input) {
    return launch(handle, INPUT, {*x, *w, *y}, {input, filters, output}, *operation);
}

int cudnnConvolutionBackwardFilter(Handle* handle, void*, Shape* x, void* input, Shape* y, void* output,
                                   Convolution* operation, int, void*, size_t, void*, Shape* w, void* filters) {
    return launch(handle, FILTERS, {*x, *w, *y}, {input, filters, output}, *operation);
}
}
