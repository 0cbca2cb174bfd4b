/* A stand-in for NVRTC. Its output is the source, which the emulator then builds for the host.
 * Where the real NVRTC is installed, that must compile the source first, with the same options. */
#include <cstring>
#include <dlfcn.h>
#include <nvrtc.h>
#include <string>

struct SimtProgram {
    std::string source, log;
};

static nvrtcResult give_size(const std::string &text, size_t *size) {
    *size = text.size() + 1;
    return NVRTC_SUCCESS;
}

static nvrtcResult give(const std::string &text, char *out) {
    memcpy(out, text.c_str(), text.size() + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = *minor = 0;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult) {
    return "NVRTC_ERROR_COMPILATION";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = 2;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
    architectures[0] = 75;
    architectures[1] = 90;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int,
                               const char *const *, const char *const *) {
    *program = new SimtProgram{source, ""};
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    delete *program;
    *program = nullptr;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                const char *const *options) {
    if (!SIMT_REAL_NVRTC[0]) return NVRTC_SUCCESS;
    static void *const library = dlopen(SIMT_REAL_NVRTC, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        program->log = "cannot load " SIMT_REAL_NVRTC;
        return NVRTC_ERROR_COMPILATION;
    }
#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
    nvrtcProgram real = nullptr;
    nvrtcResult result =
        REAL(nvrtcCreateProgram)(&real, program->source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    if (result != NVRTC_SUCCESS) return result;
    result = REAL(nvrtcCompileProgram)(real, option_count, options);
    size_t size = 0;
    REAL(nvrtcGetProgramLogSize)(real, &size);
    program->log.resize(size);
    REAL(nvrtcGetProgramLog)(real, program->log.data());
    REAL(nvrtcDestroyProgram)(&real);
    return result;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    return give_size(program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    return give(program->log, log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    return give_size(program->source, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
    return give(program->source, image);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
    return give_size(program->source, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image) {
    return give(program->source, image);
}
