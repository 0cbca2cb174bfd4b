import pytest
from harness import Server


@pytest.fixture
def serve(tmp_path):
    """Starts servers of a test's own, and expects each to stop cleanly."""
    started = []

    def start(*args, data="data", **options):
        started.append(Server(tmp_path / data, *args, **options))
        return started[-1]

    yield start
    for server in started:
        if server.process.returncode is None:
            server.stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    shared = Server(tmp_path_factory.mktemp("shared") / "data")
    yield shared
    shared.stop()


@pytest.fixture
def client(server):
    """A client of the shared server, which is empty before a test and must still work after it."""
    connection = server.client()
    yield connection
    for name in connection.names():
        connection.index(name).delete().ok()
    connection.connection.close()
