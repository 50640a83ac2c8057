import runpy
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fastapi.testclient import TestClient
from numpy.testing import assert_array_equal

import flatwood
from flatwood_runtime import load
from tests.support import deployed_models, runtime_models
from tests.support.tools import EXAMPLES, output_of


def test_the_c_client(release, tmp_path):
    library, client = release("pipeline").library, tmp_path / "client"
    strict = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"
    folder = library.parent
    output_of(
        "cc",
        *strict,
        EXAMPLES / "client.c",
        "-I.",
        "-L.",
        "-lranker",
        "-Wl,-rpath,.",
        "-o",
        client,
        cwd=folder,
    )

    table = deployed_models.table().drop(index=range(2, 200, 6))  # that category has two lines
    table.iloc[::5, 1] = np.nan
    lines = "".join("\t".join(map(str, row)).replace("nan", "") + "\n" for row in table.to_numpy())
    printed = output_of(client, input=lines, cwd=folder)
    assert_array_equal(np.loadtxt(printed.splitlines()), load(library).raw_scores(table))

    for line, message in {
        "1\t2\t3\tunseen": "field 4: the model does not know this category",
        "1\tx\t3\t": "field 2: not a number",
        f"inf\t2\t3\t{table.iloc[0, 3]}": "field 1: the value is infinite",
        "1\t2": "field 2: the rows have the wrong number of columns",
    }.items():
        done = subprocess.run([client], input=line, cwd=folder, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith(f"line 1, {message}")


def test_the_service_swaps_its_model_without_dropping_a_request(release, tmp_path, monkeypatch):
    path, X = tmp_path / "ranker.so", deployed_models.numbers()[:30]
    flatwood.compile(runtime_models.summing(), tmp_path / "second.so", python=False, tags={"version": "2"})
    files = {"1": release("explained").library, "2": tmp_path / "second.so"}
    scores = {"1": release("explained").model.predict(X), "2": X.sum(axis=1)}
    query = {"candidates": [{"id": str(i), "features": row} for i, row in enumerate(X.tolist())], "k": 5}
    monkeypatch.setenv("RANKER", str(shutil.copy(files["1"], path)))
    done = threading.Event()

    def ask():
        answer = client.post("/rerank", json=query).raise_for_status().json()
        version = answer["model"]["version"]
        assert answer["ids"] == [str(i) for i in np.argsort(-scores[version], kind="stable")[:5]]
        return version

    def keep_asking():
        while not done.is_set():
            ask()

    app = runpy.run_path(EXAMPLES / "rerank_service.py")["create_app"]()
    with TestClient(app) as client, ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking) for _ in range(4)]
        try:
            for version in "21" * 5:
                shutil.copyfile(files[version], path)
                assert client.post("/reload").json() == {"model": {"version": version}}
                assert ask() == version
            path.write_bytes(files["2"].read_bytes()[:5000])
            assert "truncated" in client.post("/reload").json()["detail"]
            assert ask() == "1"
        finally:
            done.set()
        for asker in askers:
            asker.result()
        narrow = client.post("/rerank", json={"candidates": [{"id": "a", "features": [1]}]})
        assert (narrow.status_code, "expected 4 columns" in narrow.text) == (422, True)
        assert client.post("/rerank", json={"candidates": []}).json()["ids"] == []
