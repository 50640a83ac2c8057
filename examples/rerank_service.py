"""A reranking service that swaps its model without dropping a request. It needs flatwood-runtime and FastAPI.

    flatwood compile model.pkl -o ranker.so --tag version=1
    RANKER=ranker.so uvicorn --factory --app-dir examples rerank_service:create_app

    flatwood compile better.pkl -o ranker.so --tag version=2
    curl -X POST localhost:8000/reload

Keep /reload behind your own access control. With several worker processes, each must be told to reload.
"""

import os
import threading
from typing import Any

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, NonNegativeInt

from flatwood_runtime import LoadError, load


class Candidate(BaseModel):
    """A row to rank, with its features by position or by name."""

    id: str
    features: list[float | str | None] | dict[str, float | str | None]


class Query(BaseModel):
    """A request for the best `k` candidates, or for all of them in order."""

    candidates: list[Candidate]
    k: NonNegativeInt | None = None


def create_app() -> FastAPI:
    """Serve the file that the environment variable RANKER names."""
    app, path, reloading = FastAPI(), os.environ["RANKER"], threading.Lock()
    current = load(path)

    @app.post("/rerank")
    def rerank(query: Query) -> dict[str, Any]:
        # One model answers the whole request, and stays loaded until its last request is done.
        ranker = current
        try:
            best = ranker.rank([candidate.features for candidate in query.candidates], query.k)
        except (TypeError, ValueError) as error:
            raise HTTPException(422, str(error)) from error
        return {"ids": [query.candidates[row].id for row in best], "model": ranker.info["tags"]}

    @app.post("/reload")
    def reload() -> dict[str, Any]:
        nonlocal current
        with reloading:
            try:
                fresh = load(path)
            except (LoadError, OSError) as error:
                raise HTTPException(409, f"keeping the old model: {error}") from error
            if not hasattr(fresh, "rank") or fresh.n_features_in_ != current.n_features_in_:
                raise HTTPException(409, "keeping the old model: the new one cannot rank the same rows")
            current = fresh
        return {"model": fresh.info["tags"]}

    return app
