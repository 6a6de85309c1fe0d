"""fastText with rjieba in a minimal FastAPI app: `python serving_peer.py MODEL PORT`.

It returns the same JSON as wenlei. FastAPI can run a route on its event loop or on threads,
and each is faster for some loads, so both are here.
"""

import sys

import fasttext
import orjson
import uvicorn
from fastapi import FastAPI, Response
from peers import segment
from pydantic import BaseModel

model = fasttext.load_model(sys.argv[1])
names = {label: label.removeprefix("__label__") for label in model.labels}
app = FastAPI()


class PredictRequest(BaseModel):
    texts: list[str]


@app.post("/on-threads")
def predict_in_thread(request: PredictRequest) -> Response:
    results = []
    for labels, probabilities in zip(*model.predict(segment(request.texts, 1), k=-1), strict=True):
        scores = dict(zip(map(names.get, labels), probabilities.tolist(), strict=True))
        results.append({"label": names[labels[0]], "confidence": float(probabilities[0]), "scores": scores})
    return Response(orjson.dumps({"model": "fasttext", "results": results}), media_type="application/json")


@app.post("/on-the-loop")
async def predict_in_event_loop(request: PredictRequest) -> Response:
    return predict_in_thread(request)


uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="warning")
