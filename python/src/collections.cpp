/* gsearch._db: binds collection.h. It is a module of its own so that importing gsearch does not
 * load SQLite, and so that the package builds without it. _db.pyi lists it. */
#include "rows.h"
#include "settings.h"

#include <atomic>
#include <string>
#include <thread>
#include <unistd.h>

using namespace nb::literals;

namespace {

/* An open data folder. gs_db_close must not run beside another call, so close waits for them. */
class Folder {
  public:
    Folder(const nb::bytes &path, nb::handle device, int threads) {
        Call call;
        gs_db_options options = GS_DB_OPTIONS_INIT;
        options.device = optional_text(device);
        options.threads = threads;
        options.progress = call.progress();
        const char *folder = path.c_str();
        db_ = call.make<Db>(
            [&](gs_db **out, gs_error *err) { return gs_db_open(folder, &options, out, err); });
    }

    /* Runs work(db, progress, err) without the GIL. */
    template <typename Work> void run(Work work) {
        gs_db *db = db_.get();
        if (!db) raise_error(GS_ERR_INVALID, "the database is closed");
        Call call(this);
        running_++;
        call.run([&](gs_error *err) {
            const gs_status status = work(db, call.progress(), err);
            running_--;
            return status;
        });
    }

    /* Runs read(db, progress, gs_rows **, err), and gives its rows as columns. */
    template <typename Read> nb::tuple read(Read read) {
        Owned<gs_rows, gs_rows_free> rows;
        run([&](gs_db *db, gs_progress progress, gs_error *err) {
            gs_rows *found = nullptr;
            const gs_status status = read(db, progress, &found, err);
            if (status == GS_OK) rows.reset(found);
            return status;
        });
        return to_columns(std::move(rows));
    }

    void close() {
        Call call(this);
        gs_db *db = db_.release();
        call.run([&](gs_error *err) {
            /* A forked child has none of the threads that were counted. */
            while (running_ > 0 && getpid() == opener_)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            return gs_db_close(db, err);
        });
    }

  private:
    static void discard(gs_db *db) { gs_db_close(db, nullptr); }
    using Db = Owned<gs_db, discard>;

    Db db_;                       /* guarded by the GIL */
    std::atomic<int> running_{0}; /* calls that use it; rises only under the GIL */
    pid_t opener_ = getpid();
};

/* A copy, since a progress must not outlive the call that it came from. */
template <typename Options> Options with_progress(Options options, gs_progress progress) {
    options.progress = progress;
    return options;
}

/* NULL for None. */
const char *optional_json(nb::handle text) {
    return text.is_none() ? nullptr : nb::cast<nb::bytes>(text).c_str();
}

gs_read_options read_options(bool with_metadata, bool with_vectors) {
    gs_read_options options = GS_READ_OPTIONS_INIT;
    options.with_metadata = with_metadata;
    options.with_vectors = with_vectors;
    return options;
}

nb::list names(Folder &folder) {
    nb::list found;
    for (gs_name name{};;) {
        bool more = false;
        folder.run([&](gs_db *db, gs_progress, gs_error *) {
            more = gs_db_next_name(db, &name);
            return GS_OK;
        });
        if (!more) return found;
        found.append(static_cast<const char *>(name.text));
    }
}

void create(Folder &folder, const char *name, const nb::dict &settings) {
    const IndexOptions options(settings);
    folder.run([&](gs_db *db, gs_progress, gs_error *err) {
        return gs_collection_create(db, name, options.get(), err);
    });
}

void drop(Folder &folder, const char *name) {
    folder.run(
        [&](gs_db *db, gs_progress, gs_error *err) { return gs_collection_drop(db, name, err); });
}

nb::dict info(Folder &folder, const char *name) {
    /* The library's text must be let go inside the call, since another thread may close the folder
     * as soon as that ends. */
    gs_collection_info held = GS_COLLECTION_INFO_INIT;
    gs_index_info index{};
    std::string metric, transform;
    bool has_string_ids = false;
    folder.run([&](gs_db *db, gs_progress, gs_error *err) {
        const gs_status status = gs_collection_get_info(db, name, &held, err);
        if (status != GS_OK) return status;
        index = *held.index;
        index.metric_text = (metric = index.metric_text).c_str();
        if (index.transform) index.transform = (transform = index.transform).c_str();
        has_string_ids = held.id_type == GS_IDS_STRING;
        gs_collection_info_release(&held);
        return status;
    });
    nb::dict fields = describe(index);
    if (has_string_ids) fields["id_type"] = "string";
    return fields;
}

void rebuild(Folder &folder, const char *name, nb::handle kind, nb::handle storage, int64_t lists,
             nb::handle on_disk) {
    gs_collection_rebuild_options options = GS_COLLECTION_REBUILD_OPTIONS_INIT;
    options.kind = optional_text(kind);
    options.storage = optional_text(storage);
    options.lists = lists;
    options.has_on_disk = !on_disk.is_none();
    options.on_disk = options.has_on_disk && nb::cast<bool>(on_disk);
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        const auto whole = with_progress(options, progress);
        return gs_collection_rebuild(db, name, &whole, err);
    });
}

template <auto Learn> void learn(Folder &folder, const char *name, nb::handle vectors) {
    const Input view(vectors, "vectors");
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        return Learn(db, name, view, progress, err);
    });
}

void check_backup_path(Folder &folder, const nb::bytes &path) {
    const char *text = path.c_str();
    folder.run([&](gs_db *db, gs_progress, gs_error *err) {
        return gs_db_check_backup_path(db, text, err);
    });
}

void backup(Folder &folder, const char *name, int fd) {
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        return gs_collection_export(db, name, GS_BACKUP, fd, progress, err);
    });
}

void restore(Folder &folder, const char *name, int fd) {
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        gs_open_options options = GS_OPEN_OPTIONS_INIT;
        options.progress = progress;
        return gs_collection_import(db, name, GS_BACKUP, fd, &options, nullptr, err);
    });
}

void upsert(Folder &folder, const char *name, nb::handle vectors, nb::handle ids,
            nb::handle ids_out, nb::handle metadata, nb::handle replacing) {
    const Input rows(vectors, "vectors");
    const Ids given(ids, "ids");
    const Output assigned(ids_out, "ids");
    const std::vector<gs_text> texts = borrow_texts(metadata);
    gs_upsert_options options = GS_UPSERT_OPTIONS_INIT;
    options.ids = given;
    options.ids_out = assigned;
    options.metadata = texts.empty() ? nullptr : texts.data();
    options.replacing = optional_json(replacing);
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        const auto whole = with_progress(options, progress);
        return gs_collection_upsert(db, name, rows, &whole, err);
    });
}

/* Runs change(db, selection, count, err), and returns the count. */
template <typename Change>
int64_t change_rows(Folder &folder, nb::handle ids, nb::handle where, Change change) {
    const Ids given(ids, "ids");
    gs_selection rows = GS_SELECTION_INIT;
    rows.ids = given;
    rows.where = optional_json(where);
    int64_t count = 0;
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        const auto whole = with_progress(rows, progress);
        return change(db, &whole, &count, err);
    });
    return count;
}

int64_t update(Folder &folder, const char *name, nb::handle ids, nb::handle where, nb::handle set,
               nb::handle unset) {
    const char *written = optional_json(set), *deleted = optional_json(unset);
    return change_rows(folder, ids, where, [&](auto db, auto rows, auto count, auto err) {
        return gs_collection_update(db, name, rows, written, deleted, count, err);
    });
}

int64_t remove_rows(Folder &folder, const char *name, nb::handle ids, nb::handle where) {
    return change_rows(folder, ids, where, [&](auto db, auto rows, auto count, auto err) {
        return gs_collection_remove(db, name, rows, count, err);
    });
}

int64_t count_rows(Folder &folder, const char *name, nb::handle where) {
    const char *filter = optional_json(where);
    int64_t count = 0;
    folder.run([&](gs_db *db, gs_progress, gs_error *err) {
        return gs_collection_count(db, name, filter, &count, err);
    });
    return count;
}

nb::tuple get(Folder &folder, const char *name, nb::handle ids, bool with_vectors) {
    const Ids wanted(ids, "ids");
    const gs_read_options read = read_options(true, with_vectors);
    return folder.read([&](gs_db *db, gs_progress, gs_rows **out, gs_error *err) {
        return gs_collection_get(db, name, wanted, &read, out, err);
    });
}

nb::tuple scroll(Folder &folder, const char *name, nb::handle where, int64_t cursor, int64_t limit,
                 bool with_vectors) {
    const char *filter = optional_json(where);
    const gs_read_options read = read_options(true, with_vectors);
    return folder.read([&](gs_db *db, gs_progress, gs_rows **out, gs_error *err) {
        return gs_collection_scroll(db, name, filter, cursor, limit, &read, out, err);
    });
}

/* Borrows from a Query of backend.py, a tuple whose fields come in this order. */
class Query {
    static constexpr size_t VECTORS = 0, LIKE = 1, K = 2, OFFSET = 3, WHERE = 4, GROUP_BY = 5,
                            ALLOW = 6, DENY = 7, NPROBE = 8, RECALL = 9, RADIUS = 10, THREADS = 11;

  public:
    explicit Query(const nb::tuple &fields)
        : vectors_(fields[VECTORS], "queries"), like_(fields[LIKE], "like"),
          allow_(fields[ALLOW], "allow"), deny_(fields[DENY], "deny") {
        query_.vectors = vectors_;
        query_.like = like_;
        query_.allow = allow_;
        query_.deny = deny_;
        query_.k = nb::cast<int64_t>(fields[K]);
        query_.offset = nb::cast<int64_t>(fields[OFFSET]);
        if (!fields[GROUP_BY].is_none()) borrow_group(fields[GROUP_BY]);
        borrow_filters(fields[WHERE]);
        options_.nprobe = nb::cast<int64_t>(fields[NPROBE]);
        options_.recall = nb::cast<double>(fields[RECALL]);
        options_.has_radius = !fields[RADIUS].is_none();
        if (options_.has_radius) options_.radius = nb::cast<float>(fields[RADIUS]);
        options_.threads = nb::cast<int>(fields[THREADS]);
    }
    Query(const Query &) = delete;
    Query &operator=(const Query &) = delete;

    /* Returns use(const gs_query *). */
    template <typename Use> gs_status with(gs_progress progress, Use use) const {
        const gs_search_options options = with_progress(options_, progress);
        gs_query query = query_;
        query.options = &options;
        return use(&query);
    }

  private:
    void borrow_group(nb::handle name) {
        group_by_ =
            name.attr("encode")().attr("replace")(nb::bytes("", 1), nb::bytes(GS_NUL_IN_NAME));
        query_.group_by = nb::cast<nb::bytes>(group_by_).c_str();
    }

    void borrow_filters(nb::handle where) {
        if (!nb::isinstance<nb::tuple>(where)) {
            query_.where = optional_json(where);
            return;
        }
        for (nb::handle filter : nb::borrow<nb::tuple>(where))
            filters_.push_back(optional_json(filter));
        query_.where_each = filters_.data();
        query_.where_count = static_cast<int64_t>(filters_.size());
    }

    Input vectors_;
    Ids like_, allow_, deny_;
    nb::object group_by_;
    std::vector<const char *> filters_;
    gs_search_options options_ = GS_SEARCH_OPTIONS_INIT;
    gs_query query_ = GS_QUERY_INIT;
};

nb::tuple search(Folder &folder, const char *name, const nb::tuple &fields, bool with_metadata,
                 bool with_vectors) {
    const Query query(fields);
    const gs_read_options read = read_options(with_metadata, with_vectors);
    return folder.read([&](gs_db *db, gs_progress progress, gs_rows **out, gs_error *err) {
        return query.with(progress, [&](const gs_query *whole) {
            return gs_collection_search(db, name, whole, &read, out, err);
        });
    });
}

double measure_recall(Folder &folder, const char *name, const nb::tuple &fields) {
    const Query query(fields);
    double recall = 0;
    folder.run([&](gs_db *db, gs_progress progress, gs_error *err) {
        return query.with(progress, [&](const gs_query *whole) {
            return gs_collection_measure_recall(db, name, whole, &recall, err);
        });
    });
    return recall;
}

} // namespace

NB_MODULE(_db, module) {
    nb::set_leak_warnings(false);      /* as in module.cpp */
    const auto any = nb::arg().none(); /* an argument that may be None */
    /* NOLINTNEXTLINE(performance-unnecessary-value-param): NB_MODULE declares the parameter. */
    nb::class_<Folder>(module, "Folder")
        .def(nb::init<const nb::bytes &, nb::handle, int>(), "path"_a, "device"_a.none(),
             "threads"_a)
        .def("close", &Folder::close)
        .def("names", names)
        .def("create", create)
        .def("drop", drop)
        .def("info", info)
        .def("rebuild", rebuild, any, any, any, any, any)
        .def("train", learn<gs_collection_train>, any, any)
        .def("calibrate", learn<gs_collection_calibrate>, any, any)
        .def("check_backup_path", check_backup_path)
        .def("backup", backup)
        .def("restore", restore)
        .def("upsert", upsert, any, any, any, any, any, any)
        .def("update", update, any, any, any, any, any)
        .def("remove", remove_rows, any, any, any)
        .def("count", count_rows, any, any)
        .def("get", get)
        .def("scroll", scroll, any, any, any, any, any)
        .def("search", search)
        .def("measure_recall", measure_recall);
}
