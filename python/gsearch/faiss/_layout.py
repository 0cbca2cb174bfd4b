"""What reading and writing FAISS's files must agree on.

An index in such a file is a code of four letters, a header and a body. A wrapper's body holds the
index inside it. The C library reads and writes Flat and IVF indexes, and this package the rest.

FAISS has no form for an HNSW index without a graph, or for 8-bit rows that each have a scale. They
are written as the Flat or IVF index with the same rows, which FAISS opens as such. What gives them
back their own class here lies where FAISS does not look.

For a scalar quantizer that is a note in 16 unused bytes of the header. For HNSW it is an appendix
after the outermost index: HNSW_SETTINGS, then the centroids and each row's list as an int32 if the
engine has lists, and then APPENDIX_END.
"""

import struct

HEADER = struct.Struct("<iq16s?i")  # d, ntotal, the note, is_trained, metric_type
NOTE_AT = 16  # counted from the code
BINARY_HEADER = struct.Struct("<iiq?i")  # d, code_size, ntotal, is_trained, metric_type

NO_NOTE = struct.pack("<qq", 1 << 20, 1 << 20)  # what FAISS puts there
SQ_NOTE = struct.Struct("<4s4s?B6x")  # SQ_TAG, the engine's storage, is_trained, the code type
SQ_TAG = b"gsSQ"

HNSW_SETTINGS = struct.Struct("<4i")  # M, efSearch, efConstruction, the number of lists or 0
APPENDIX_END = struct.Struct("<q8s")  # the bytes of the whole appendix, APPENDIX_TAG
APPENDIX_TAG = b"gs:lists"
