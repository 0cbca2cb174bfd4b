"""Who gets in. Every server here listens on loopback."""

import http.client
import ssl
import subprocess

import pytest
from harness import Client, run

KEY = "correct-horse"


def test_a_key_guards_every_route_but_healthz(serve):
    server = serve(GSEARCH_API_KEY=KEY)
    keyed = server.client({"Authorization": f"bearer {KEY}", "Host": "search.example"})
    keyed.create("x", dim=1)
    stranger = server.client()
    assert stranger.request("GET", "/healthz").ok() == {"status": "ok"}
    for path, item in keyed.request("GET", "/openapi.json").ok()["paths"].items():
        for method in item.keys() - {"parameters"} if path != "/healthz" else ():
            reply = stranger.request(method.upper(), path.format(name="x", id=0))
            reply.refused(401)
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    stranger.request("GET", "/no/route").refused(401)
    for wrong in ("Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY * 2}", f"Basic {KEY}", KEY):
        stranger.request("GET", "/metrics", headers={"Authorization": wrong}).refused(401)
    assert keyed.names() == ["x"]
    assert KEY[:-1] not in server.log


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0"])
@pytest.mark.parametrize("env", [{}, {"GSEARCH_API_KEY": ""}])
def test_another_address_is_refused_without_a_key(tmp_path, listen, env):
    # The folder cannot be made, so that even a broken check could never get as far as listening.
    (tmp_path / "file").touch()
    result = run("serve", "--data", tmp_path / "file/data", "--listen", listen, **env)
    assert result.returncode == 2
    assert "GSEARCH_API_KEY" in result.stderr and "--allow-keyless" in result.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "page.example:7700"},
        {"Host": "localhost.page.example"},
        {"Host": "127.0.0.1.page.example"},
        {"Host": "0.0.0.0:7700"},
        {"Host": "[::1"},
    ],
    ids=str,
)
def test_a_web_page_cannot_reach_a_keyless_server(client, headers):
    index = client.create("x", dim=1)
    index.post("/vectors", {"vectors": [[1]]}, headers).refused(403)
    client.request("GET", "/v1/indexes", headers=headers).refused(403)
    assert index.rows() == 0


@pytest.mark.parametrize(
    "kind", [None, "text/plain", "application/x-www-form-urlencoded", "application/jsonp"]
)
def test_a_body_needs_its_type(client, kind):
    index = client.create("x", dim=1)
    index.post("/vectors", {"vectors": [[1]]}, {"Content-Type": kind}).refused(415, "Content-Type")
    assert index.rows() == 0


def test_known_hosts_are_served(serve):
    client = serve("--allow-host", "one.example,two.example").client()
    for host in ("LOCALHOST:1", "127.0.0.2", "[::1]:7700", "one.example", "Two.Example:80"):
        client.request("GET", "/v1/indexes", headers={"Host": host}).ok()
    client.request("GET", "/v1/indexes", headers={"Host": "one.exampl"}).refused(403, "one.exampl")


def make_certificate(folder, name):
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *subject.split(), *files], check=True, capture_output=True)
    return cert, key


def test_tls(serve, tmp_path):
    cert, key = make_certificate(tmp_path, "own")
    server = serve("--tls-cert", cert, "--tls-key", key, "--max-json-bytes", "1K")
    assert server.url.startswith("https://")
    with pytest.raises((OSError, http.client.HTTPException)):
        server.client().request("GET", "/healthz")
    context = ssl.create_default_context(cafile=cert)
    client = Client(http.client.HTTPSConnection(*server.address, context=context))
    index = client.create("x", dim=1)
    index.add([[1]], metadata=[{"a": 1}])
    index.post("/vectors", {"vectors": [[1]] * 100_000}).refused(413)
    assert client.index("y").put("/backup", index.get("/backup").data).ok(201)["rows"] == 1
    client.connection.close()


def test_the_wrong_tls_key_is_refused(tmp_path):
    cert, _ = make_certificate(tmp_path, "own")
    _, key = make_certificate(tmp_path, "other")
    tls = ["--tls-cert", cert, "--tls-key", key]
    result = run("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", *tls)
    assert result.returncode == 1 and "other.key" in result.stderr


@pytest.mark.parametrize(
    "args",
    [
        ["--listen", "7700"],
        ["--listen", "127.0.0.1:65536"],
        ["--listen", "127.0.0.1:0", "--max-body-bytes", "1MB"],
        ["--listen", "127.0.0.1:0", "--max-results", "0"],
        ["--listen", "127.0.0.1:0", "--tls-key", "key"],
    ],
    ids=" ".join,
)
def test_wrong_usage(tmp_path, args):
    result = run("serve", "--data", tmp_path / "data", *args)
    assert result.returncode == 2 and args[-2] in result.stderr
    assert not (tmp_path / "data").exists()


def test_a_port_in_use_is_reported(server, tmp_path):
    result = run("serve", "--data", tmp_path / "data", "--listen", f"127.0.0.1:{server.address[1]}")
    assert result.returncode == 1 and "cannot listen" in result.stderr
