"""implicit's ALS behind FastAPI, written as its user would, and an empty route as the ceiling."""

import os
from pathlib import Path

import numpy as np
import orjson
from fastapi import FastAPI, Response
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy.sparse import csr_matrix, load_npz

folder = Path(os.environ["PEER_FOLDER"])
model, user_items = AlternatingLeastSquares.load(folder / "als.npz"), load_npz(folder / "pairs.npz")
app = FastAPI()


class Session(BaseModel):
    history: list[int]


def listed(items: np.ndarray, scores: np.ndarray) -> Response:
    rows = [{"item": i, "score": s} for i, s in zip(items.tolist(), scores.tolist(), strict=True)]
    return Response(orjson.dumps(rows), media_type="application/json")


@app.get("/empty")
async def empty() -> Response:
    return Response(b"{}", media_type="application/json")


@app.get("/recommend/{user}")
async def recommend(user: int, n: int = 20) -> Response:
    return listed(*model.recommend(user, user_items[user], N=n))


@app.post("/recommend")
async def recommend_for_session(session: Session) -> Response:
    parts = (np.ones(len(session.history), np.float32), session.history, [0, len(session.history)])
    row = csr_matrix(parts, shape=(1, user_items.shape[1]))
    return listed(*model.recommend(0, row, N=20, recalculate_user=True))


@app.get("/explain/{user}/{item}")
async def explain(user: int, item: int) -> Response:
    _, reasons, _ = model.explain(0, user_items[user], item, N=3)
    return listed(*map(np.array, zip(*reasons, strict=True)))
