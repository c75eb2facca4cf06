// cuDNN's graph API for channels-last convolutions, as plain loops.

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "emulator.h"

// The numbers that cuDNN's headers give these attributes and types.
enum Attribute {
    FILTER_STRIDES = 103, PADDINGS = 105, HEURISTICS_GRAPH = 201, HEURISTICS_RESULTS = 202, PLAN_CONFIGURATION = 401,
    PLAN_WORKSPACE = 402, GRAPH_OPERATIONS = 801, DATA_TYPE = 901, DIMENSIONS = 902, STRIDES = 903, ADDRESSES = 1001,
};
const int FORWARD = 10, BACKWARD_FILTER = 11, BACKWARD_DATA = 12;
const int TYPES_OF_4_BYTES[] = {1, 4, 7, 8};

enum Operand { INPUT, FILTERS, OUTPUT };

// For one kind of operation: the attributes of its convolution and of each operand, and the order of their addresses.
struct Pass {
    int convolution;
    std::array<int, 3> tensors;
    std::array<Operand, 3> order;
};
static const std::map<int, Pass> PASSES = {
    {FORWARD, {702, {704, 703, 705}, {INPUT, FILTERS, OUTPUT}}},
    {BACKWARD_DATA, {708, {710, 709, 711}, {FILTERS, OUTPUT, INPUT}}},
    {BACKWARD_FILTER, {714, {716, 715, 717}, {INPUT, OUTPUT, FILTERS}}},
};

struct Handle {
    Stream* stream;
};

// None is ever freed, so that those which refer to it stay valid.
struct Descriptor {
    int kind;
    std::map<int, std::string> attributes;

    template <class T>
    std::vector<T> all(int attribute) const {
        const std::string& bytes = attributes.at(attribute);
        return {(const T*)bytes.data(), (const T*)(bytes.data() + bytes.size())};
    }
    const Descriptor& child(int attribute) const { return *all<Descriptor*>(attribute)[0]; }
    // The values for z, y and x, from index `first`. Two dimensions have none for z.
    std::array<long, 3> by_axis(int attribute, size_t first, long for_z) const {
        auto values = all<long>(attribute);
        return {values.size() == first + 3 ? values[first] : for_z, values.end()[-2], values.back()};
    }
};

struct Shape {
    bool is_float;
    long first, channels;
    std::array<long, 3> size;

    long pixels() const { return size[0] * size[1] * size[2]; }
    std::array<long, 3> position(long pixel) const {
        return {pixel / size[2] / size[1] % size[0], pixel / size[2] % size[1], pixel % size[2]};
    }
};

static Shape shape_of(const Descriptor& tensor) {
    auto sizes = tensor.all<long>(DIMENSIONS);
    auto strides = tensor.all<long>(STRIDES);
    long expected = sizes[1];
    require(strides[1] == 1, "the channels must come last");
    for (size_t axis = sizes.size() - 1; axis > 1; expected *= sizes[axis--]) {
        require(strides[axis] == expected, "a tensor must be packed");
    }
    require(strides[0] == expected, "a tensor must be packed");
    return {tensor.all<int>(DATA_TYPE)[0] == 0, sizes[0], sizes[1], tensor.by_axis(DIMENSIONS, 2, 1)};
}

struct Convolution {
    Operand result;
    std::array<Shape, 3> shapes;
    std::array<void*, 3> data;
    std::array<long, 3> padding, stride;

    // The input pixel that a tap reads for an output pixel, or -1 in the padding.
    long input_pixel(long pixel, long tap) const {
        auto [in, filters, out] = shapes;
        long index = pixel / out.pixels();
        for (int axis = 0; axis < 3; axis++) {
            long at = out.position(pixel)[axis] * stride[axis] + filters.position(tap)[axis] - padding[axis];
            if (at < 0 || at >= in.size[axis]) return -1;
            index = index * in.size[axis] + at;
        }
        return index;
    }

    void compute() const {
        auto [in, filters, out] = shapes;
        std::vector<float> values[3];
        for (Operand operand : {INPUT, FILTERS, OUTPUT}) {
            values[operand].resize(shapes[operand].first * shapes[operand].pixels() * shapes[operand].channels);
            for (size_t at = 0; operand != result && at < values[operand].size(); at++) {
                values[operand][at] = in.is_float ? ((float*)data[operand])[at]
                                                  : __builtin_bit_cast(float, ((unsigned short*)data[operand])[at] << 16);
            }
        }
        for (long pixel = 0; pixel < out.first * out.pixels(); pixel++) {
            for (long tap = 0; tap < filters.pixels(); tap++) {
                long read = input_pixel(pixel, tap);
                if (read < 0) continue;
                float* input = &values[INPUT][read * in.channels];
                for (long number = 0; number < out.channels; number++) {
                    float* filter = &values[FILTERS][(number * filters.pixels() + tap) * in.channels];
                    float& output = values[OUTPUT][pixel * out.channels + number];
                    float sum = 0;
                    for (long channel = 0; channel < in.channels; channel++) {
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
};

CREATES(cudnnCreate, Handle)
SUCCEEDS(cudnnDestroy)
SUCCEEDS(cudnnBackendFinalize)
SUCCEEDS(cudnnBackendDestroyDescriptor)

extern "C" {
int cudnnSetStream(Handle* handle, Stream* stream) {
    handle->stream = stream;
    return 0;
}

int cudnnBackendCreateDescriptor(int kind, Descriptor** made) {
    *made = new Descriptor{kind};
    return 0;
}

int cudnnBackendSetAttribute(Descriptor* descriptor, int attribute, int type, long count, const char* values) {
    descriptor->attributes[attribute].assign(values, count * (std::ranges::count(TYPES_OF_4_BYTES, type) ? 4 : 8));
    return 0;
}

// The heuristics propose one configuration, whose engine has no notes.
int cudnnBackendGetAttribute(Descriptor* descriptor, int attribute, int, long, long* count, void* values) {
    *count = attribute == HEURISTICS_RESULTS || attribute == PLAN_WORKSPACE;
    if (attribute == HEURISTICS_RESULTS) **(Descriptor**)values = *descriptor;
    if (attribute == PLAN_WORKSPACE) *(long*)values = 1024;
    return 0;
}

int cudnnBackendExecute(Handle* handle, Descriptor* plan, Descriptor* addresses) {
    auto& operation = plan->child(PLAN_CONFIGURATION).child(HEURISTICS_GRAPH).child(GRAPH_OPERATIONS);
    const Pass& pass = PASSES.at(operation.kind);
    Convolution convolution{pass.order[2]};
    convolution.padding = operation.child(pass.convolution).by_axis(PADDINGS, 0, 0);
    convolution.stride = operation.child(pass.convolution).by_axis(FILTER_STRIDES, 0, 1);
    for (int index = 0; index < 3; index++) {
        convolution.shapes[index] = shape_of(operation.child(pass.tensors[index]));
        void* address = addresses->all<void*>(ADDRESSES)[index];
        require(size_t(address) % 16 == 0, "cuDNN needs operands aligned to 16 bytes");
        convolution.data[pass.order[index]] = address;
    }
    auto [in, filters, out] = convolution.shapes;
    require(in.channels == filters.channels && out.channels == filters.first, "the channels do not fit the filters");
    for (int axis = 0; axis < 3; axis++) {
        long span = in.size[axis] + 2 * convolution.padding[axis] - filters.size[axis];
        require(out.size[axis] == span / convolution.stride[axis] + 1, "the output does not fit the input");
    }
    enqueue(handle->stream, [=] { convolution.compute(); });
    return 0;
}
}
