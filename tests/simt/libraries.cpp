/* Kernels made at run time. The host compiler builds each source into a shared object, which stays
 * in the build tree for later runs. */
#include "tests/simt/control.h"
#include <cerrno>
#include <dlfcn.h>
#include <fstream>
#include <spawn.h>
#include <sstream>
#include <string>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

struct SimtLibrary {
    void (*run)(simt::Machine *machine, const void *parameters);
    size_t parameter_bytes;
};

namespace {

const char kEpilogue[] = R"(
template <class Parameters> static Parameters simt_parameters_of(void (*)(Parameters));
using SimtParameters = decltype(simt_parameters_of(gs_kernel));
#pragma GCC visibility push(default)
extern "C" const size_t simt_parameter_bytes = sizeof(SimtParameters);
extern "C" void simt_run(simt::Machine *machine, const void *bytes) {
    simt::handed_machine = machine;
    SimtParameters parameters;
    memcpy(&parameters, bytes, sizeof parameters);
    gs_kernel(parameters);
}
)";

/* The header is part of the text, so a change to it gives another file name. */
std::string whole_text(const char *source) {
    std::ostringstream text;
    text << "#define SIMT_RUN_TIME_KERNEL\n"
         << std::ifstream(SIMT_DEVICE_HEADER).rdbuf() << "#line 1\n"
         << source << kEpilogue;
    return text.str();
}

bool run_compiler(const std::string &input, const std::string &output) {
    std::vector<const char *> words = {
        SIMT_COMPILER, "-std=c++17",          "-O1", "-ffp-contract=off", "-shared",    "-fPIC",
        "-w",          "-fvisibility=hidden", "-o",  output.c_str(),      input.c_str()};
    if (SIMT_SANITIZE[0])
        words.insert(words.end(), {"-fsanitize=" SIMT_SANITIZE, "-fno-sanitize-recover=all"});
    words.push_back(nullptr);
    pid_t child;
    int status = 0;
    if (posix_spawn(&child, words[0], nullptr, nullptr, const_cast<char **>(words.data()), environ))
        return false;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
}

void *build(const char *source) {
    const std::string text = whole_text(source);
    const std::string stem =
        SIMT_KERNEL_FOLDER "/" + std::to_string(std::hash<std::string>()(text + SIMT_SANITIZE));
    const std::string object = stem + ".so";
    if (access(object.c_str(), F_OK) != 0) {
        /* Under names of its own, since other tests may be building the same kernel. */
        const std::string own = stem + "." + std::to_string(getpid()), input = own + ".cpp";
        mkdir(SIMT_KERNEL_FOLDER, 0777);
        std::ofstream(input) << text;
        if (!run_compiler(input, own) || rename(own.c_str(), object.c_str()) != 0) return nullptr;
        unlink(input.c_str());
    }
    return dlopen(object.c_str(), RTLD_NOW | RTLD_LOCAL);
}

} // namespace

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image, void *, void *, unsigned,
                                void *, void *, unsigned) {
    SIMT_FALLIBLE;
    void *object = build(static_cast<const char *>(image));
    if (!object) return cudaErrorInvalidKernelImage;
    *library =
        new SimtLibrary{reinterpret_cast<decltype(SimtLibrary::run)>(dlsym(object, "simt_run")),
                        *static_cast<const size_t *>(dlsym(object, "simt_parameter_bytes"))};
    simt::control().libraries_loaded++;
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
    SIMT_FALLIBLE;
    *kernel = library;
    return strcmp(name, "gs_kernel") == 0 ? cudaSuccess : cudaErrorSymbolNotFound;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    delete library;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    const auto *library = static_cast<const SimtLibrary *>(kernel);
    const std::string parameters(static_cast<const char *>(arguments[0]), library->parameter_bytes);
    return simt::launch([=] { library->run(&simt::machine, parameters.data()); }, grid, block,
                        shared_bytes, stream);
}
