/* Binds saving and loading, in our format and FAISS's. Paths are bytes, as the system has them. */
#include "arrays.h"
#include "index.h"

#include <gsearch/io.h>
#include <gsearch/io_faiss.h>

#include <algorithm>
#include <cstring>

using namespace nb::literals;

namespace {

/* Each piece is copied into a bytes object, which the file may keep. */
constexpr size_t piece_bytes = size_t{1} << 20;

/* A Python file object behind a gs_writer or a gs_reader. */
struct File {
    Call &call;
    nb::handle object;
};

/* The message is never shown: the call raises the file's own exception in its place. */
gs_status file_failed(gs_error *err) {
    if (err) *err = gs_error{GS_ERR_CANCELLED, 0, "the file object raised an exception"};
    return GS_ERR_CANCELLED;
}

gs_status write_all(void *user, const void *data, size_t bytes, gs_error *err) {
    const File &file = *static_cast<File *>(user);
    const bool written = file.call.enter_python([&] {
        for (size_t done = 0; done < bytes;) {
            const size_t size = std::min(piece_bytes, bytes - done);
            const nb::object taken =
                file.object.attr("write")(nb::bytes(static_cast<const char *>(data) + done, size));
            /* A raw file may take a part. Others take everything, and need not say so. */
            const size_t count = nb::isinstance<nb::int_>(taken) ? nb::cast<size_t>(taken) : size;
            if (count == 0) raise_error(GS_ERR_IO, "the file object accepted no bytes");
            done += count;
        }
    });
    return written ? GS_OK : file_failed(err);
}

gs_status read_some(void *user, void *data, size_t bytes, size_t *got, gs_error *err) {
    const File &file = *static_cast<File *>(user);
    const bool read = file.call.enter_python([&] {
        const nb::object piece = file.object.attr("read")(std::min(piece_bytes, bytes));
        if (!nb::isinstance<nb::bytes>(piece) || nb::len(piece) > bytes)
            raise_error(GS_ERR_INVALID, "the file object must be open in binary mode, and read(n) "
                                        "must return at most n bytes");
        *got = nb::len(piece);
        memcpy(data, nb::borrow<nb::bytes>(piece).c_str(), *got);
    });
    return read ? GS_OK : file_failed(err);
}

/* NULL for anything but a path. */
const char *as_path(nb::handle object) {
    return nb::isinstance<nb::bytes>(object) ? nb::borrow<nb::bytes>(object).c_str() : nullptr;
}

/* target is a path or a file object. */
void save(const Index &index, nb::handle target) {
    Call call(index.get());
    gs_save_options options = GS_SAVE_OPTIONS_INIT;
    options.progress = call.progress();
    const char *path = as_path(target);
    File file{call, target};
    call.run([&](gs_error *err) {
        return path ? gs_index_save(index.get(), path, &options, err)
                    : gs_index_write(index.get(), {write_all, &file}, &options, err);
    });
}

Index load(nb::handle source, bool mmap, const char *device, int threads, size_t scratch_bytes) {
    Call call;
    gs_open_options options = open_options(call, device, threads, scratch_bytes);
    options.mmap = mmap;
    const char *path = as_path(source);
    File file{call, source};
    return make_index(call, [&](gs_index **out, gs_error *err) {
        return path ? gs_index_load(path, &options, out, err)
                    : gs_index_read({read_some, &file}, &options, out, err);
    });
}

void verify(const nb::bytes &path) {
    Call call;
    const gs_progress progress = call.progress();
    const char *name = path.c_str();
    call.run([&](gs_error *err) { return gs_index_verify(name, &progress, err); });
}

} // namespace

void bind_files(nb::module_ &module, nb::class_<Index> &index) {
    index.def("save", save);
    module.def("load", load).def("verify", verify);
}
