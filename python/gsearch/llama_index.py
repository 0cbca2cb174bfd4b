"""A LlamaIndex vector store on a collection. It needs ``gsearch[llama-index]``."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from llama_index.core.indices import MultiModalVectorStoreIndex, VectorStoreIndex
from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores import types, utils
from pydantic import PrivateAttr

from ._checks import Path
from ._collections import Collection, Hit, Row
from ._errors import ArgumentError, UnsupportedError
from ._store import Store, refuse_options

__all__ = ["VectorStore"]

_OPERATORS = {
    "==": "$eq",
    "!=": "$ne",
    "<": "$lt",
    "<=": "$lte",
    ">": "$gt",
    ">=": "$gte",
    "in": "$in",
    "nin": "$nin",
    "any": "$in",
    "all": "$all",
    "contains": "$eq",
}
# LlamaIndex writes the id of a node's document over these fields, even if they are the user's.
_OVERWRITTEN = "doc_id", "document_id", "ref_doc_id"
_DOCUMENT = "_ref_doc_id"


class VectorStore(types.BasePydanticVectorStore):
    """Nodes, with their text, in a collection in a data folder or on a server.

    Args:
        path: A data folder. Give this or url.
        url: The address of ``gsearch serve``.
        collection: Its name. It is made with the first nodes.
        api_key: The server's key.
        options: Those of ``Database.create``, such as ``kind``. The metric is ``"cosine"``.
    """

    stores_text: bool = True
    _store: Store = PrivateAttr()

    def __init__(
        self,
        path: Path | None = None,
        *,
        url: str | None = None,
        collection: str = "llama_index",
        api_key: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(stores_text=True)
        self._store = Store(path, url, collection, api_key, options)

    @classmethod
    def class_name(cls) -> str:
        """Its name in LlamaIndex's saved settings."""
        return "GsearchVectorStore"

    @property
    def client(self) -> Collection | None:
        """The collection, or None before the first nodes."""
        return self._store.find()

    def close(self) -> None:
        """Lets the folder or the server go."""
        self._store.database.close()

    def add(self, nodes: Sequence[BaseNode], **_: Any) -> list[str]:
        """Stores nodes that have embeddings, in place of any with the same ids."""
        ids, vectors = [node.node_id for node in nodes], [node.get_embedding() for node in nodes]
        if ids:
            rows = [_fields(node) for node in nodes]
            self._store.make(len(vectors[0])).upsert(vectors, ids, rows)
        return ids

    def delete(self, ref_doc_id: str, **_: Any) -> None:
        """Removes the nodes that came from this document."""
        self._remove(None, {_DOCUMENT: ref_doc_id})

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: types.MetadataFilters | None = None,
        **others: Any,
    ) -> None:
        """Removes the nodes with these ids that match the filters."""
        refuse_options(others)
        where = _where(filters) or None
        if node_ids is None and where is None:
            raise ArgumentError("give node_ids or filters to choose the nodes; clear removes all")
        self._remove(node_ids, where)

    def clear(self) -> None:
        """Removes every node."""
        self._remove(None, {})

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: types.MetadataFilters | None = None
    ) -> list[BaseNode]:
        """The nodes with these ids that match the filters; with neither, all of them."""
        where, collection = _where(filters), self._store.find()
        if collection is None:
            return []
        if node_ids is not None and not where:
            return [_node(row) for row in collection.get(node_ids) if row is not None]
        wanted = None if node_ids is None else set(node_ids)
        return [
            _node(row) for row in collection.scroll(where) if wanted is None or row.id in wanted
        ]

    def query(
        self, query: types.VectorStoreQuery, where: Mapping[str, Any] | None = None, **options: Any
    ) -> types.VectorStoreQueryResult:
        """The best nodes. A retriever's ``vector_store_kwargs`` may give a collection's ``where``,
        and the other options of ``Collection.search``."""
        if query.mode != types.VectorStoreQueryMode.DEFAULT or query.query_embedding is None:
            raise UnsupportedError("only a query with an embedding, in the default mode, is served")
        documents = None if query.doc_ids is None else {_DOCUMENT: {"$in": query.doc_ids}}
        filters = [one for one in (_where(query.filters), where, documents) if one]
        hits: list[Hit] = []
        if collection := self._store.find():
            [hits] = collection.search(
                [query.query_embedding],
                query.similarity_top_k,
                {"$and": filters} if filters else None,
                allow=None if isinstance(query.node_ids, _KnownNodes) else query.node_ids,
                **options,
            )
        return types.VectorStoreQueryResult(
            nodes=[_node(hit) for hit in hits],
            similarities=[self._store.similarity(hit.distance) for hit in hits],
            ids=[str(hit.id) for hit in hits],
        )

    def _remove(self, ids: list[str] | None, where: dict[str, Any] | None) -> None:
        if collection := self._store.find():
            collection.remove(ids, where)


class _KnownNodes(list[str]):
    """The ``node_ids`` that ``as_retriever`` has chosen, and not the user."""


def _mark_known_nodes(index_class: Any) -> None:
    """``as_retriever`` limits a query to the nodes that the index object keeps itself. Beside a
    store that keeps text, those are only the index nodes and images that were inserted through
    it, so every other node would be hidden. A query cannot tell that list from a user's, which must
    hold. So the list is marked where it is made, and only for an index that has this store."""
    original = index_class.as_retriever

    @functools.wraps(original)
    def as_retriever(self: Any, **options: Any) -> Any:
        retriever = original(self, **options)
        stores = self.storage_context.vector_stores.values()
        if any(isinstance(store, VectorStore) for store in stores):
            retriever._node_ids = _KnownNodes(retriever._node_ids)
        return retriever

    index_class.as_retriever = as_retriever


_mark_known_nodes(VectorStoreIndex)
_mark_known_nodes(MultiModalVectorStoreIndex)


def _fields(node: BaseNode) -> dict[str, Any]:
    own = {name: node.metadata[name] for name in _OVERWRITTEN if name in node.metadata}
    return {**utils.node_to_metadata_dict(node), **own, _DOCUMENT: node.ref_doc_id}


def _node(row: Row | Hit) -> BaseNode:
    node = utils.metadata_dict_to_node(row.metadata or {})
    if row.vector is not None:
        node.embedding = row.vector.tolist()
    return node


def _where(filters: Any) -> dict[str, Any]:
    """LlamaIndex's filters, or one of them, as a collection's."""
    if isinstance(filters, types.MetadataFilter):
        operator = _OPERATORS.get(filters.operator.value)
        if operator is None:
            raise UnsupportedError(
                f"the filter operator {filters.operator.value!r} is not supported; these are: "
                + " ".join(_OPERATORS)
            )
        return {filters.key: {operator: filters.value}}
    if filters is None or not filters.filters:
        return {}
    parts = [_where(part) for part in filters.filters]
    if filters.condition == types.FilterCondition.NOT:
        return {"$not": {"$or": parts}}
    # Whatever empty filters make match every node is itself empty, so that delete_nodes refuses it.
    if filters.condition == types.FilterCondition.OR:
        return {"$or": parts} if all(parts) else {}
    return {"$and": parts} if any(parts) else {}
