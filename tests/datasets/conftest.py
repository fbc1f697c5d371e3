import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

FOLDERS = {
    "/cran/BiDAG/6097d8ea159f5e4dc3c95b6d815d8e827efd5532/data": [
        "kirc.rda",
        "kirp.rda",
        "interactions.rda",
        "mapping.rda",
    ],
    "/cbg-ethz/SubGroupSeparation/a7ccbe7359333d749fe8a02e233d976dc3a8e828/application_demo": [
        "mutation_array_processed.rds",
        "patient_array_processed.rds",
    ],
    "/cbg-ethz/pancancer-clustering/2c86d18e47216c1d20ed8d8eac4b9c2d89f32dee/data": [
        "binary-mutation-matrix.txt",
        "annotation-matrix.txt",
    ],
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.files[self.path])

    def log_message(self, *_):
        pass


def published(path):
    if path.suffix == ".txt":
        return gzip.decompress(path.with_suffix(".txt.gz").read_bytes())
    return path.read_bytes()


@pytest.fixture
def mirror(data_folder, tmp_path, monkeypatch):
    """The published files on loopback. The environment points there, and at an empty cache."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.files = {
            f"{folder}/{name}": published(data_folder / "original" / name)
            for folder, names in FOLDERS.items()
            for name in names
        }
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("SKBN_DATA_URL", server.url)
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
