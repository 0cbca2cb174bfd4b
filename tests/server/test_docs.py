"""The walk-through in docs/server.md runs, and prints what the page says."""

import re
import subprocess

from harness import PATIENCE, ROOT, environment, run

PAGE = (ROOT / "docs/server.md").read_text()


def test_the_walk_through(serve, tmp_path):
    server = serve()
    lines = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    commands = [line[2:] for line in lines if line.startswith(("$ ", "  "))]
    expected = [line for line in lines if not line.startswith(("$ ", "  "))]
    script = "\n".join(commands).replace("http://127.0.0.1:7700", server.url)
    assert server.url in script and len(expected) > 5
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=environment(no_proxy="*"),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    for printed, line in zip(result.stdout.splitlines(), expected, strict=True):
        assert re.fullmatch(re.escape(line).replace("…", ".*"), printed), printed


def test_the_page_names_every_option_and_route(client):
    options = set(re.findall(r"--[a-z-]+", run("serve", "--help").stdout)) - {"--help"}
    assert len(options) > 15
    assert [option for option in options if option not in PAGE] == []
    for path in client.request("GET", "/openapi.json").ok()["paths"]:
        assert path.replace("/v1/indexes/{name}/", "…/") + "`" in PAGE
