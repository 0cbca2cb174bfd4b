/* Binds saving and loading, in our format and FAISS's. Paths are bytes, as the system has them. */
#include "arrays.h"
#include "index.h"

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

/* No message is needed: the call raises the file's own exception in its place. */
gs_status file_failed(gs_error *err) {
    if (err) *err = gs_error{};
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

/* target is a path, for Save, or a file object, for Write. */
template <auto Save, auto Write, typename Options>
void write_index(const Index &index, nb::handle target, Options options) {
    Call call(index.get());
    options.progress = call.progress();
    const char *path = as_path(target);
    File file{call, target};
    call.run([&](gs_error *err) {
        return path ? Save(index.get(), path, &options, err)
                    : Write(index.get(), gs_writer{write_all, &file}, &options, err);
    });
}

void save(const Index &index, nb::handle target) {
    const gs_save_options options = GS_SAVE_OPTIONS_INIT;
    write_index<gs_index_save, gs_index_write>(index, target, options);
}

Index load(nb::handle source, bool mmap, const char *device, int threads, size_t scratch_bytes,
           nb::handle disk) {
    Call call;
    gs_open_options options = open_options(call, device, threads, scratch_bytes);
    options.mmap = mmap;
    place_rows(disk, options);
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

/* source is a path, or a dense array of the file's bytes. With a file object for file_ids, rows are
 * numbered in file order and their own ids go there. Returns the index and nprobe. */
nb::tuple import_faiss(nb::handle source, nb::handle metric_name, nb::handle storage_name,
                       nb::handle file_ids, const char *device, int threads, size_t scratch_bytes,
                       nb::handle disk) {
    Call call;
    File ids_file{call, file_ids};
    gs_faiss_info info = GS_FAISS_INFO_INIT;
    gs_faiss_import_options options = GS_FAISS_IMPORT_OPTIONS_INIT;
    const char *metric = optional_text(metric_name), *storage = optional_text(storage_name);
    gs_metric parsed_metric{};
    gs_dtype parsed_storage{};
    if (metric) checked(gs_metric_parse, metric, &parsed_metric);
    if (storage) checked(gs_storage_parse, storage, &parsed_storage);
    options.metric = metric ? &parsed_metric : nullptr;
    options.storage = storage ? &parsed_storage : nullptr;
    options.device = device;
    options.threads = threads;
    options.scratch_bytes = scratch_bytes;
    place_rows(disk, options);
    options.renumber = !file_ids.is_none();
    options.allow_untrained = true;
    if (options.renumber) options.file_ids = {write_all, &ids_file};
    options.info = &info;
    options.progress = call.progress();
    const char *path = as_path(source);
    const Input content(path ? nb::none() : nb::borrow(source), "data");
    const gs_view bytes = content;
    Index index = make_index(call, [&](gs_index **out, gs_error *err) {
        return path ? gs_faiss_import(path, &options, out, err)
                    : gs_faiss_import_memory(bytes.data, static_cast<size_t>(bytes.shape[0]),
                                             &options, out, err);
    });
    return nb::make_tuple(std::move(index), info.nprobe, gs_dtype_name(info.codes));
}

void export_faiss(const Index &index, nb::handle target, int64_t nprobe, int id_map, nb::handle ids,
                  bool keep_f16) {
    const Input written_ids(ids, "ids");
    gs_faiss_export_options options = GS_FAISS_EXPORT_OPTIONS_INIT;
    options.nprobe = nprobe;
    options.id_map = static_cast<gs_faiss_id_map>(id_map);
    options.ids = written_ids;
    options.keep_f16 = keep_f16;
    write_index<gs_faiss_export, gs_faiss_write>(index, target, options);
}

void write_vectors(nb::handle rows, const nb::bytes &path, nb::handle format_name) {
    const char *format = optional_text(format_name);
    const Input view(rows, "vectors");
    Call call;
    gs_vector_save_options options = GS_VECTOR_SAVE_OPTIONS_INIT;
    if (format) checked(gs_vector_format_parse, format, &options.format);
    options.progress = call.progress();
    const char *name = path.c_str();
    call.run([&](gs_error *err) { return gs_vector_file_save(view, name, &options, err); });
}

} // namespace

void bind_files(nb::module_ &module, nb::class_<Index> &index) {
    index.def("save", save)
        .def("export_faiss", export_faiss, "target"_a, "nprobe"_a, "id_map"_a, "ids"_a.none(),
             "keep_f16"_a);
    module
        .def("load", load, "source"_a, "mmap"_a, "device"_a, "threads"_a, "scratch_bytes"_a,
             "disk"_a = nb::none())
        .def("verify", verify)
        .def("import_faiss", import_faiss, "source"_a, "metric"_a.none(), "storage"_a.none(),
             "file_ids"_a.none(), "device"_a, "threads"_a, "scratch_bytes"_a, "disk"_a = nb::none())
        .def("write_vectors", write_vectors, "rows"_a, "path"_a, "format"_a.none());
}
