// What every kernel shares. BF16 and LANES are defined when this is compiled.
//
// A thread handles LANES adjacent channels, which x selects, and strides over the pixels, which y selects.

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void
#define FOR_LANES(lane) _Pragma("unroll") for (int lane = 0; lane < LANES; lane++)
#define FOR_ITEMS(item, count) \
    for (int item = blockIdx.x * blockDim.y + threadIdx.y; item < (count); item += gridDim.x * blockDim.y)

#if BF16
typedef unsigned short Real;
__device__ float to_float(Real value) { return __uint_as_float(unsigned(value) << 16); }
__device__ Real to_real(float value) {
    Real rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return rounded;
}
#else
typedef float Real;
__device__ float to_float(Real value) { return value; }
__device__ Real to_real(float value) { return value; }
#endif

struct Lanes {
    float at[LANES];
};

// The same, for vector loads from shared memory.
struct alignas(sizeof(Lanes) < 16 ? 4 : 16) AlignedLanes : Lanes {};

// Loads and stores a thread's lanes as 16-byte vectors.
union Stored {
    Real at[LANES];
#if LANES > 1
    struct { uint4 at[sizeof(Real) * LANES / 16]; } words;
#else
    Real words;
#endif
};

struct Position {
    int image, z, y, x;
};

// Pooling or upsampling: 1 for each axis that it scales by 2, and otherwise 0.
struct Scaling {
    int z, y, x;

    __device__ Position coarse(Position at) const { return {at.image, at.z >> z, at.y >> y, at.x >> x}; }
    // The fine pixels of a coarse one are its taps. A tap's number has a bit for each of z, y and x.
    __device__ int tap_bits() const { return z << 2 | y << 1 | x; }
    __device__ bool has_tap(int tap) const { return (tap & ~tap_bits()) == 0; }
    __device__ int tap_of(Position at) const { return ((at.z & 1) << 2 | (at.y & 1) << 1 | (at.x & 1)) & tap_bits(); }
    __device__ Position fine(Position at, int tap) const {
        return {at.image, (at.z << z) + (tap >> 2), (at.y << y) + (tap >> 1 & 1), (at.x << x) + (tap & 1)};
    }
};
#define FOR_TAPS(tap) _Pragma("unroll") for (int tap = 0; tap < 8; tap++)

// Channels-last maps. They are read through batch norm and ReLU if they have `moments`, so those are never stored.
struct View {
    Real* values;
    // A mean and a variance for each channel.
    const float* moments;
    // Batch norm's weights, then its biases. Without `moments`, a bias for each channel, or nothing.
    const float* weights;
    int images, depth, height, width, channels;

    __device__ int pixels() const { return images * depth * height * width; }
    __device__ bool contains(Position at) const {
        return unsigned(at.z) < depth && unsigned(at.y) < height && unsigned(at.x) < width;
    }
    __device__ int pixel(Position at) const { return ((at.image * depth + at.z) * height + at.y) * width + at.x; }
    __device__ Position position(unsigned pixel) const {
        unsigned row = pixel / width;
        unsigned slice = row / height;
        return {int(slice / depth), int(slice % depth), int(row % height), int(pixel % width)};
    }
    __device__ bool has_size_of(const View& other) const {
        return depth == other.depth && height == other.height && width == other.width;
    }
    __device__ Stored* address(int pixel, int channel) const {
        return (Stored*)(values + size_t(pixel) * channels + channel);
    }

    __device__ Lanes load(int pixel, int channel) const {
        Stored stored;
        Lanes lanes;
        stored.words = address(pixel, channel)->words;
        FOR_LANES(lane) lanes.at[lane] = to_float(stored.at[lane]);
        return lanes;
    }

    __device__ void store(int pixel, int channel, Lanes lanes) const {
        Stored stored;
        FOR_LANES(lane) stored.at[lane] = to_real(lanes.at[lane]);
        address(pixel, channel)->words = stored.words;
    }
};

__device__ int thread_channel() { return (blockIdx.y * blockDim.x + threadIdx.x) * LANES; }

__device__ float inverse_std(const View& map, int channel) {
    return rsqrtf(map.moments[2 * channel + 1] + NORM_EPSILON);
}

struct Activation {
    Lanes scale, shift;
    bool has_relu;

    __device__ Lanes operator()(Lanes lanes) const {
        FOR_LANES(lane) {
            float value = fmaf(lanes.at[lane], scale.at[lane], shift.at[lane]);
            lanes.at[lane] = has_relu ? fmaxf(value, 0.0f) : value;
        }
        return lanes;
    }
};

__device__ Activation activation(const View& map, int first) {
    Activation result;
    result.has_relu = map.moments;
    FOR_LANES(lane) {
        int channel = first + lane;
        float weight = map.weights ? map.weights[channel] : 0.0f;
        float scale = map.moments ? weight * inverse_std(map, channel) : 1.0f;
        result.scale.at[lane] = scale;
        result.shift.at[lane] =
            map.moments ? map.weights[map.channels + channel] - map.moments[2 * channel] * scale : weight;
    }
    return result;
}
