"""A council's register on loopback: a form that needs a browser, and the recipe that fills it in.

`python -m coletor.demo.registry FOLDER` writes the recipe there and serves until Ctrl-C.
"""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

RECIPE_NAME = "registry"

_RECIPE = """\
timeout = 60

[[step]]
goto = "{origin}/"

[[step]]
fill = "#number"
value = "{{number}}"

[[step]]
select = "#state"
value = "{{state}}"

[[step]]
click = "button"

[[step]]
extract.registration = "#registration"
extract.standing = "#standing"
"""

_FORM = b"""<!doctype html>
<meta charset="utf-8"><link rel="icon" href="data:,"><title>Sample council: register</title>
<h1>Check a registration</h1>
<form>
  <label>Number <input id="number" name="number"></label>
  <label>State <select id="state" name="state">
    <option>BA<option>MG<option>RJ<option>RS<option>SP
  </select></label>
  <button>Search</button>
</form>
<div id="result"></div>
<script>
document.forms[0].onsubmit = async event => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target));
  const found = await (await fetch("/search", {method: "POST", body})).json();
  for (const [id, textContent] of Object.entries(found))
    result.append(Object.assign(document.createElement("p"), {id, textContent}));
};
</script>
"""


def expected_fields(number: str, state: str) -> dict[str, str]:
    """What the register says, and so what a lookup must answer."""
    standing = "suspended" if number.endswith("7") else "active"
    return {"registration": f"{number}/{state}", "standing": standing}


class Registry(ThreadingHTTPServer):
    """`searches` holds the numbers that were asked for, in order."""

    request_queue_size = 128

    def __init__(self, search_seconds: Callable[[str], float]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.search_seconds = search_seconds
        self.searches: list[str] = []

    def write_recipe(self, folder: Path) -> Path:
        path = folder / f"{RECIPE_NAME}.toml"
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(_RECIPE.format(origin=self.origin))
        return path


class _Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        self._send(*((200, _FORM) if self.path == "/" else (404, b"")), "text/html")

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        number = form.get("number", "")
        self.server.searches.append(number)
        time.sleep(self.server.search_seconds(number))
        found = expected_fields(number, form.get("state", ""))
        self._send(200, json.dumps(found).encode(), "application/json")

    def _send(self, status: int, body: bytes, content_type: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the terminal for the crawl's progress."""


@contextmanager
def serve_registry(search_seconds: Callable[[str], float] = lambda _: 0) -> Iterator[Registry]:
    """`search_seconds` says how long the search for a number takes."""
    with Registry(search_seconds) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    with serve_registry() as registry, suppress(KeyboardInterrupt):
        recipe = registry.write_recipe(Path(sys.argv[1] if sys.argv[1:] else "."))
        print(f"Serving {registry.origin}. Its recipe is {recipe}.", flush=True)
        threading.Event().wait()
