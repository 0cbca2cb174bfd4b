"""LlamaIndex has no suite for stores, so ours is compared with its own SimpleVectorStore."""

import gsearch
import numpy as np
import pytest
from support import exact_values, need

core, schema = need("llama_index.core"), need("llama_index.core.schema")
stores, retrievers = need("llama_index.core.vector_stores"), need("llama_index.core.retrievers")
VectorStore = need("gsearch.llama_index").VectorStore


def where(*conditions, condition="and"):
    filters = [stores.MetadataFilter(key=k, operator=op, value=v) for k, op, v in conditions]
    return stores.MetadataFilters(filters=filters, condition=condition)


FILTERS = [
    None,
    where(),
    *(where(("n", operator, 5)) for operator in ("==", "!=", "<", "<=", ">", ">=")),
    *(where(("odd", operator, ["yes"])) for operator in ("in", "nin")),
    *(where(("tags", operator, ["t1", "u0"])) for operator in ("any", "all")),
    where(("tags", "contains", "t2")),
    *(where(("n", "<", 9), ("odd", "==", "yes"), condition=c) for c in ("and", "or", "not")),
]


@pytest.fixture
def nodes(rows):
    return [
        schema.TextNode(
            id_=f"n{i}",
            text=f"text {i}",
            embedding=rows[i].tolist(),
            metadata={
                "n": i,
                "tags": [f"t{i % 3}", f"u{i % 2}"],
                **({"odd": "yes"} if i % 2 else {}),
            },
            relationships={
                schema.NodeRelationship.SOURCE: schema.RelatedNodeInfo(node_id=f"d{i // 4}")
            },
        )
        for i in range(40)
    ]


@pytest.fixture
def store(target):
    opened = VectorStore(**{"url" if target.startswith("http") else "path": target})
    yield opened
    opened.close()


def test_it_answers_as_the_simple_store_does(store, nodes, queries):
    simple = stores.SimpleVectorStore()

    def compare(**options):
        query = stores.VectorStoreQuery(queries[0].tolist(), similarity_top_k=30, **options)
        ours, theirs = store.query(query), simple.query(query)
        assert ours.ids == theirs.ids == [node.node_id for node in ours.nodes]
        np.testing.assert_allclose(ours.similarities, theirs.similarities, atol=1e-6)

    compare()
    for change in (
        lambda one: one.add(nodes),
        lambda one: one.delete("d3"),
        lambda one: one.delete_nodes(["n0", "n1", "n2"], where(("odd", "==", "yes"))),
        lambda one: one.delete_nodes(filters=where(("n", ">", 35))),
        lambda one: one.clear(),
    ):
        assert change(store) == change(simple)
        compare(node_ids=["n2", "n13", "n30"])
        compare(node_ids=[])
        for filters in FILTERS:
            compare(filters=filters)


def test_nodes_come_back_whole(store, nodes):
    store.add(nodes)
    assert store.get_nodes(["n7", "absent", "n2"]) == [nodes[7], nodes[2]]
    nested = stores.MetadataFilters(filters=[where(("n", "<", 4)), where(("n", ">", 1))])
    assert store.get_nodes(filters=nested) == nodes[2:4]
    assert store.get_nodes(["n3", "n9"], nested) == [nodes[3]]
    query = stores.VectorStoreQuery(nodes[0].embedding, similarity_top_k=9, doc_ids=["d2"])
    assert sorted(store.query(query, where={"n": {"$ne": 8}}).ids) == ["n10", "n11", "n9"]


def test_no_documents_allow_no_nodes(store, nodes):
    store.add(nodes)
    assert store.query(stores.VectorStoreQuery(nodes[0].embedding, doc_ids=[])).ids == []


@pytest.mark.parametrize("field", ["doc_id", "document_id", "ref_doc_id"])
def test_a_filter_sees_the_users_own_document_field(store, nodes, field):
    nodes[0].metadata[field] = "secret"
    store.add(nodes[:5])
    assert store.get_nodes(filters=where((field, "!=", "secret"))) == nodes[1:5]
    store.delete("d0")
    assert store.get_nodes() == nodes[4:5]


def test_an_index_is_built_on_it_and_opened_again(store, nodes):
    model = core.MockEmbedding(embed_dim=12)
    context = core.StorageContext.from_defaults(vector_store=store)
    core.VectorStoreIndex(nodes, storage_context=context, embed_model=model, transformations=[list])
    index = core.VectorStoreIndex.from_vector_store(store, model, transformations=[list])
    query = schema.QueryBundle("", embedding=nodes[6].embedding)
    [best] = index.as_retriever(similarity_top_k=1).retrieve(query)
    assert (best.text, best.score) == ("text 6", pytest.approx(1))
    index.delete_ref_doc("d1")
    found = index.as_retriever(similarity_top_k=9, filters=where(("n", "<", 9))).retrieve(query)
    assert sorted(hit.metadata["n"] for hit in found) == [0, 1, 2, 3, 8]


@pytest.mark.parametrize("override", [False, True])
def test_index_nodes_and_images_hide_no_others(store, nodes, rows, tmp_path, override):
    options = {
        "embed_model": core.MockEmbedding(embed_dim=12),
        "transformations": [list],
        "store_nodes_override": override,
    }
    store.add(nodes)
    index = core.VectorStoreIndex.from_vector_store(store, **options)
    link = schema.IndexNode(id_="n40", text="link", index_id="other", embedding=rows[40].tolist())
    index.insert_nodes([link, schema.ImageNode(id_="n41", embedding=rows[41].tolist())])
    index.storage_context.persist(tmp_path / "saved")
    saved = core.StorageContext.from_defaults(persist_dir=tmp_path / "saved", vector_store=store)

    def found(retriever):
        return [hit.id_ for hit in retriever.retrieve(schema.QueryBundle("", embedding=[*rows[6]]))]

    best = [f"n{i}" for i in np.argsort(-exact_values(rows[6:7], rows[:42], "cosine")[0])]
    for one in index, core.load_index_from_storage(saved, **options):
        assert found(one.as_retriever(similarity_top_k=50)) == best
        for chosen in ["n40", "n41"], ["n40"], ["n3", "n41"], ["absent"], []:
            retriever = retrievers.VectorIndexRetriever(one, 50, node_ids=chosen)
            assert found(retriever) == [name for name in best if name in chosen]


def test_a_multi_modal_index_finds_its_text_and_its_images(store, nodes, rows, tmp_path):
    nodes.append(
        schema.ImageNode(id_="image", image="AAAA", embedding=[*rows[40]], metadata={"n": 40})
    )
    model, images = core.embeddings.MockMultiModalEmbedding(12), VectorStore(tmp_path / "images")
    index = core.indices.MultiModalVectorStoreIndex(
        nodes,
        storage_context=core.StorageContext.from_defaults(vector_store=store, image_store=images),
        embed_model=model,
        image_embed_model=model,
        transformations=[list],
    )
    found = index.as_retriever(similarity_top_k=50).retrieve("text")
    images.close()
    assert sorted(hit.id_ for hit in found) == sorted(node.id_ for node in nodes)


def test_an_index_on_another_store_keeps_to_its_own_nodes(nodes):
    options = {
        "storage_context": core.StorageContext.from_defaults(),
        "embed_model": core.MockEmbedding(embed_dim=12),
        "transformations": [list],
    }
    first, _ = (core.VectorStoreIndex(part, **options) for part in (nodes[:2], nodes[2:]))
    found = first.as_retriever(similarity_top_k=50).retrieve("text")
    assert sorted(hit.id_ for hit in found) == ["n0", "n1"]


def test_what_it_cannot_do_is_refused(store, nodes):
    store.add(nodes)
    with pytest.raises(gsearch.UnsupportedError, match="text_match"):
        store.delete_nodes(filters=where(("odd", "text_match", "y")))
    with pytest.raises(gsearch.UnsupportedError, match="default mode"):
        store.query(stores.VectorStoreQuery(nodes[0].embedding, mode="hybrid"))
    with pytest.raises(gsearch.ArgumentError, match="clear"):
        store.delete_nodes(filters=where())
    for condition in "and", "or":
        nested = stores.MetadataFilters(filters=[where()], condition=condition)
        with pytest.raises(gsearch.ArgumentError, match="clear"):
            store.delete_nodes(filters=nested)
    with pytest.raises(gsearch.ArgumentError, match="no option 'where'"):
        store.delete_nodes(["n1"], where={"n": 2})
    assert len(store.client) == 40
