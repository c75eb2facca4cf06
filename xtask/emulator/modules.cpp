// The device and its modules. What NVRTC is given becomes a shared library, whose path stands for the machine code.

#include <dlfcn.h>

#include <cstring>
#include <fstream>
#include <regex>
#include <string>

#include "emulator.h"

const int INVALID_DEVICE = 101, NOT_FOUND = 500, MULTIPROCESSOR_COUNT = 16, MAJOR_CAPABILITY = 75;
static char candle_module;

struct Program {
    std::string source, library;
};

CREATES(cuCtxGetCurrent, char)
CREATES(cuDevicePrimaryCtxRetain, char)
CREATES(cublasCreate_v2, char)
CREATES(curandCreateGenerator, char)
SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDeviceGetMemPool)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuMemPoolTrimTo)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(curandDestroyGenerator)
SUCCEEDS(curandSetPseudoRandomGeneratorSeed)
SUCCEEDS(curandSetStream)
SUCCEEDS(nvrtcDestroyProgram)

// The two of candle's kernels that `doctor` needs around the tuned executor, for contiguous tensors.
static Kernel affine = [](Size, Size, void** arguments) -> Work {
    size_t count = *(size_t*)arguments[0];
    float *in = *(float**)arguments[3];
    float *out = *(float**)arguments[4];
    float factor = *(float*)arguments[5];
    float offset = *(float*)arguments[6];
    return [=] { for (size_t at = 0; at < count; at++) out[at] = in[at] * factor + offset; };
};

static Kernel subtract = [](Size, Size, void** arguments) -> Work {
    size_t count = *(size_t*)arguments[0];
    float *first = *(float**)arguments[3];
    float *second = *(float**)arguments[4];
    float *out = *(float**)arguments[5];
    return [=] { for (size_t at = 0; at < count; at++) out[at] = first[at] - second[at]; };
};

extern "C" {
int cuDeviceGet(int* device, int number) { return *device = number, number == 0 ? 0 : INVALID_DEVICE; }

int cuDeviceGetName(char* name) {
    std::strcpy(name, "emulator");
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute) {
    *value = attribute == MULTIPROCESSOR_COUNT ? 2 : attribute == MAJOR_CAPABILITY ? 8 : 1;
    return 0;
}

int cuGetErrorString(int, const char** text) {
    *text = "the emulator lacks it";
    return 0;
}

int nvrtcCreateProgram(Program** program, const char* source) {
    *program = new Program{source};
    return 0;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) {
    *size = program->library.size() + 1;
    return 0;
}

int nvrtcGetCUBIN(Program* program, char* code) {
    std::strcpy(code, program->library.c_str());
    return 0;
}

int nvrtcCompileProgram(Program* program, int count, char** options) {
    std::string definitions, &source = program->source;
    for (int at = 0; at < count; at++) definitions += options[at][1] == 'D' ? std::string(" ") + options[at] : "";
    program->library = FOLDER "/" + std::to_string(std::hash<std::string>()(definitions + source));
    if (std::ifstream(program->library)) return 0;

    std::ofstream file(program->library + ".cpp");
    file << "#include \"threads.h\"\n" << source;
    std::regex kernel("\nKERNEL (\\w+)");
    for (std::sregex_iterator found(source.begin(), source.end(), kernel), end; found != end; found++) {
        file << "EXPORT(" << (*found)[1] << ")\n";
    }
    file.close();
    std::string path = "'" + program->library + "'";
    std::string command = "g++ -std=c++20 -O1 -shared -fPIC -fvisibility=hidden -fno-strict-aliasing "
                          "-fsanitize=alignment,bounds -fno-sanitize-recover=all";
    return std::system((command + definitions + " -o " + path + " " + path + ".cpp").c_str());
}

int cuModuleLoadData(void** module, const char* code) {
    *module = std::string(code).starts_with(FOLDER) ? dlopen(code, RTLD_NOW) : &candle_module;
    return *module ? 0 : NOT_FOUND;
}

int cuModuleGetFunction(Kernel** kernel, void* module, const char* text) {
    std::string name = text;
    if (module != &candle_module) *kernel = (Kernel*)dlsym(module, ("emulated_" + name).c_str());
    else *kernel = name == "affine_f32" ? &affine : name == "bsub_f32" ? &subtract : nullptr;
    return *kernel ? 0 : NOT_FOUND;
}

int cuLaunchKernel(Kernel* kernel, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned, Stream* stream, void** arguments) {
    enqueue(stream, (*kernel)({x, y, z}, {block_x, block_y, block_z}, arguments));
    return 0;
}
}
