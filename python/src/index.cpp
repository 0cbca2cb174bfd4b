/* Binds index.h. */
#include "index.h"
#include "arrays.h"

#include <gsearch/lists.h>
#include <gsearch/rebuild.h>

using namespace nb::literals;

namespace {

Index create(const nb::dict &settings) {
    const IndexOptions options(settings);
    Call call;
    return make_index(call, [&](gs_index **out, gs_error *err) {
        return gs_index_create(options.get(), out, err);
    });
}

Index copy(const Index &index, const char *device, int threads, size_t scratch_bytes,
           nb::handle disk) {
    Call call(index.get());
    gs_open_options options = open_options(call, device, threads, scratch_bytes);
    place_rows(disk, options);
    return make_index(call, [&](gs_index **out, gs_error *err) {
        return gs_index_copy(index.get(), &options, out, err);
    });
}

Index rebuild(const Index &index, const char *kind, const char *storage, int64_t lists,
              uint64_t seed, const char *device, int threads, size_t scratch_bytes,
              nb::handle disk) {
    gs_rebuild_options options = GS_REBUILD_OPTIONS_INIT;
    checked(gs_kind_parse, kind, &options.kind);
    checked(gs_storage_parse, storage, &options.storage);
    options.lists = lists;
    options.seed = seed;
    options.device = device;
    options.threads = threads;
    options.scratch_bytes = scratch_bytes;
    place_rows(disk, options);
    Call call(index.get());
    options.progress = call.progress();
    return make_index(call, [&](gs_index **out, gs_error *err) {
        return gs_index_rebuild(index.get(), &options, out, err);
    });
}

/* labels is None, or a tuple with bytes or None for each row. */
std::vector<gs_label> borrow_labels(nb::handle labels) {
    std::vector<gs_label> borrowed;
    if (labels.is_none()) return borrowed;
    for (nb::handle label : nb::cast<nb::tuple>(labels)) {
        if (label.is_none()) {
            borrowed.push_back({nullptr, 0});
        } else {
            const auto text = nb::cast<nb::bytes>(label);
            borrowed.push_back({text.c_str(), text.size()});
        }
    }
    return borrowed;
}

void add(const Index &index, nb::handle vectors, nb::handle ids, nb::handle labels,
         nb::handle ids_out, bool replace, uintptr_t stream, nb::handle lists) {
    const Input rows(vectors, "vectors"), given(ids, "ids"), homes(lists, "lists");
    const Output assigned(ids_out, "ids");
    const std::vector<gs_label> names = borrow_labels(labels);
    Call call(index.get());
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = given;
    options.ids_out = assigned;
    options.lists = homes;
    options.labels = names.empty() ? nullptr : names.data();
    options.stream = to_stream(stream);
    options.progress = call.progress();
    call.run([&](gs_error *err) {
        return (replace ? gs_index_upsert : gs_index_add)(index.get(), rows, &options, err);
    });
}

gs_change_options change_options(Call &call, uintptr_t stream) {
    gs_change_options options = GS_CHANGE_OPTIONS_INIT;
    options.stream = to_stream(stream);
    options.progress = call.progress();
    return options;
}

int64_t remove_rows(const Index &index, nb::handle ids) {
    const Input view(ids, "ids");
    Call call(index.get());
    const gs_change_options options = change_options(call, 0);
    int64_t removed = 0;
    call.run(
        [&](gs_error *err) { return gs_index_remove(index.get(), view, &options, &removed, err); });
    return removed;
}

void merge(const Index &index, const Index &other) {
    Call call(index.get(), other.get());
    const gs_change_options options = change_options(call, 0);
    call.run(
        [&](gs_error *err) { return gs_index_merge(index.get(), other.get(), &options, err); });
}

/* Training, calibration and setting centroids all take one matrix. */
template <auto Change> void learn(const Index &index, nb::handle vectors, uintptr_t stream) {
    const Input view(vectors, "vectors");
    Call call(index.get());
    const gs_change_options options = change_options(call, stream);
    call.run([&](gs_error *err) { return Change(index.get(), view, &options, err); });
}

/* Getting rows and testing for them both fill one entry for each id. */
template <auto Read> void look_up(const Index &index, nb::handle ids, nb::handle out) {
    index.read(Read, Input(ids, "ids"), Output(out, "out"));
}

void get_ids(const Index &index, nb::handle ids, nb::handle lists) {
    index.read(gs_index_get_ids, Output(ids, "ids"), Output(lists, "lists"));
}

/* Gives the list's size, and fills ids as far as it reaches. */
int64_t get_list(const Index &index, int64_t list,
                 const nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu> &ids) {
    int64_t size = 0;
    index.read(gs_index_get_list, list, ids.is_valid() ? ids.data() : nullptr,
               static_cast<int64_t>(ids.is_valid() ? ids.size() : 0), &size);
    return size;
}

void get_centroids(const Index &index, nb::handle centroids) {
    index.read(gs_index_get_centroids, Output(centroids, "centroids"));
}

nb::list get_labels(const Index &index, nb::handle ids) {
    gs_label_list found{};
    const Owned<gs_label_list, gs_label_list_release> release(&found);
    index.read(gs_index_get_labels, Input(ids, "ids"), &found);
    return to_strings(found.labels, found.count);
}

gs_index_info get_info(const Index &index) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    index.read(gs_index_get_info, &info);
    return info;
}

/* The arrays are the index's own, so each keeps it alive. */
nb::dict get_constants(nb::handle self) {
    const gs_index_info info = get_info(nb::cast<const Index &>(self));
    nb::dict constants;
    for (int i = 0; i < info.constant_count; i++)
        constants[info.constants[i].name] = to_numpy(info.constants[i].view, self);
    return constants;
}

} // namespace

void bind_index(nb::module_ &module, nb::class_<Index> &index) {
    module.def("create", create);
    index.def("copy", copy, "device"_a, "threads"_a, "scratch_bytes"_a, "disk"_a = nb::none())
        .def("rebuild", rebuild, "kind"_a, "storage"_a, "lists"_a, "seed"_a, "device"_a,
             "threads"_a, "scratch_bytes"_a, "disk"_a = nb::none())
        .def("add", add, "vectors"_a, "ids"_a.none(), "labels"_a.none(), "ids_out"_a, "replace"_a,
             "stream"_a, "lists"_a = nb::none())
        .def("remove", remove_rows)
        .def("merge", merge)
        .def("train", learn<gs_index_train>, "vectors"_a.none(), "stream"_a)
        .def("calibrate", learn<gs_index_calibrate>, "queries"_a.none(), "stream"_a)
        .def("set_centroids", learn<gs_index_set_centroids>)
        .def("get", look_up<gs_index_get>)
        .def("contains", look_up<gs_index_contains>)
        .def("get_ids", get_ids, "ids"_a, "lists"_a = nb::none())
        .def("get_list", get_list, "list"_a, "ids"_a.noconvert() = nb::none())
        .def("get_centroids", get_centroids)
        .def("get_labels", get_labels)
        .def("rows", [](const Index &self) { return get_info(self).rows; })
        .def("constants", get_constants)
        .def("info", [](const Index &self) { return describe(get_info(self)); });
}
