"""The OpenAPI document matches the server."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest
from harness import SANITIZED, environment, normal

# A schema cannot say that rows have the index's dim, or that two fields exclude each other. So the
# server rightly refuses some requests that the document allows, and only that check is left out.
CHECKS = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]


def test_the_document_names_the_fields_that_each_route_takes(client):
    document = client.request("GET", "/openapi.json").ok()

    def resolve(node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return document["components"][kind][name]

    client.create("x", dim=1)
    for path, item in document["paths"].items():
        for method in item.keys() - {"parameters"}:
            names = {resolve(parameter)["name"] for parameter in item[method].get("parameters", [])}
            body = item[method].get("requestBody", {}).get("content", {}).get("application/json")
            names |= resolve(body["schema"])["properties"].keys() if body else set()
            reply = client.request(method.upper(), path.format(name="x", id=0) + "?other=1")
            taken = reply.ok(400)["error"]["message"].split("this route takes ")[1]
            assert set(taken.split(", ")) == (names or {"none"}), (method, path)


def test_a_long_path_is_not_cut_into_another_route(client):
    reply = client.request("POST", f"/v1/indexes/{'a' * 600}/remove", {"ids": []})
    assert "longer than 510" in reply.ok(400)["error"]["message"]


@pytest.mark.skipif(not find_spec("schemathesis"), reason="schemathesis is not installed")
@pytest.mark.parametrize("fixed", [True, False], ids=["one index with rows", "any name"])
def test_schemathesis_finds_nothing(serve, tmp_path, fixed):
    server = serve("--threads", 2, GSEARCH_API_KEY="key")
    client = server.client({"Authorization": "Bearer key"})
    rows = normal(1, 200, 3)
    client.create("docs", dim=3, kind="ivf", lists=2).add(rows, metadata=[{"colour": "red"}] * 200)
    document, scope = f"{server.url}/openapi.json", ["--phases", "examples,fuzzing,stateful"]
    if fixed:
        # Random names and rows seldom fit an index, so this run narrows them, and spares the index.
        narrowed = client.request("GET", "/openapi.json").ok()
        narrowed["components"]["schemas"]["Vector"] |= {"minItems": 3, "maxItems": 3}
        narrowed["components"]["parameters"]["name"]["schema"] = {
            "type": "string",
            "enum": ["docs"],
        }
        (tmp_path / "narrowed.json").write_text(json.dumps(narrowed))
        document = "narrowed.json"
        scope = ["--include-path-regex", "name./", "--phases", "coverage,fuzzing"]
    # Its own list of refusals lacks 414, which a query string past the limit gets.
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.negative_data_rejection]\nexpected-statuses = ["4xx"]\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", document, "--url", server.url]
    command += [*CHECKS, *scope, "--header", "Authorization: Bearer key", "--seed", "1"]
    command += ["--max-examples", "5" if SANITIZED else "15", "--generation-database", "none"]
    command += ["--suppress-health-check", "all", "--no-color"]
    result = subprocess.run(
        command,
        cwd=tmp_path,
        env=environment(NO_PROXY="*", PYTHONHASHSEED="0"),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    assert "/v1/indexes/docs/search 200" in server.log
