/* What the codes in a FAISS file stand for. */
#include "io/faiss/parse.h"

#include <string.h>

/* codes holds any number of four-byte codes, with a space between them. */
typedef struct entry {
    const char *codes, *name;
} entry;

static const char *find(const entry *entries, const char *code) {
    for (; entries->codes; entries++)
        for (size_t at = 0; at < strlen(entries->codes); at += 5)
            if (memcmp(entries->codes + at, code, 4) == 0) return entries->name;
    return NULL;
}

const char *gs_faiss_index_name(const char *code) {
    static const entry indexes[] = {{"IxF2 IxFI IxFl", "Flat"},
                                    {"IxMp IxM2", "IDMap"},
                                    {"IxPT", "PreTransform"},
                                    {"IxSQ", "scalar quantizer"},
                                    {"IwFl", "IVF Flat"},
                                    {"IwSq IwSQ", "IVF scalar quantizer"},
                                    {"IHNf", "HNSW Flat"},
                                    {"IHNp", "HNSW PQ"},
                                    {"IHNs", "HNSW SQ"},
                                    {"IHN2", "HNSW two-level"},
                                    {"IHNc IHc2", "CAGRA"},
                                    {"INSf INSp INSs", "NSG"},
                                    {"INNf", "NN-Descent"},
                                    {"IxPq", "PQ"},
                                    {"IwPQ", "IVF PQ"},
                                    {"IwQR", "IVF PQ with refinement"},
                                    {"IPfs", "PQ FastScan"},
                                    {"IwPf", "IVF PQ FastScan"},
                                    {"Imiq", "multi-index"},
                                    {"IxHe", "LSH"},
                                    {"IxRq", "residual quantizer"},
                                    {"IwRQ", "IVF residual quantizer"},
                                    {"IxLS", "local search quantizer"},
                                    {"IwLS", "IVF local search quantizer"},
                                    {"Ixrq", "RaBitQ"},
                                    {"Iwrq", "IVF RaBitQ"},
                                    {"IxRF", "refine"},
                                    {"IwFd", "IVF Flat dedup"},
                                    {"IvFl IvFL IvSQ IvPQ", "IVF in an old layout"},
                                    {"IBxF IBwF IBHf IBMp IBM2", "binary vectors"},
                                    {"IBHh IBHm", "binary hash"},
                                    {"IBFf", "binary from float"},
                                    {0}};
    return find(indexes, code);
}

const char *gs_faiss_transform_name(const char *code) {
    static const entry transforms[] = {{"Pcam PcAm PCAm", "PCA"},
                                       {"LTra", "OPQ or linear"},
                                       {"rrot", "random rotation"},
                                       {"RmDT", "remapping of dimensions"},
                                       {"VCnt", "centring"},
                                       {"Viqt", "ITQ"},
                                       {0}};
    return find(transforms, code);
}

const char *gs_faiss_lists_name(const char *code) {
    static const entry lists[] = {
        {"ilod", "lists kept in another file"}, {"ilbl", "block lists"}, {"il00", "no lists"}, {0}};
    return find(lists, code);
}

const char *gs_faiss_metric_name(int64_t metric) {
    static const char *const names[] = {
        [2] = "L1",        [3] = "Linf",         [4] = "Lp",
        [20] = "Canberra", [21] = "Bray-Curtis", [22] = "Jensen-Shannon",
        [23] = "Jaccard"};
    return (uint64_t)metric < sizeof names / sizeof *names ? names[metric] : NULL;
}

const char *gs_faiss_quantizer_name(int64_t type) {
    static const char *const names[] = {"8bit", "4bit",        "8bit_uniform", "4bit_uniform",
                                        "fp16", "8bit_direct", "6bit",         "bf16"};
    return (uint64_t)type < sizeof names / sizeof *names ? names[type] : NULL;
}

bool gs_faiss_file_matches(const void *head, size_t bytes) {
    return head && bytes >= 4 && gs_faiss_index_name(head);
}
