"""Servers and models shared by the serving and deployment tests."""

import os
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import httpx

import wenlei
from wenlei.demo import load_sample

SPORT_TEXT, FINANCE_TEXT = "国足客场两球取胜，主教练赛后称赞门将", "央行下调利率，股市和债券基金上涨"
XSS_PAYLOAD = "<script>window.hacked=1</script><img src=x onerror='window.hacked=1'>"
KEY = "correct-horse"


class Server(NamedTuple):
    url: str
    http: httpx.Client
    process: subprocess.Popen
    log: Path


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.02)
    return result


def make_reviews(count, seed):
    """Return texts, their stars from 1 to 5 (one more for each praised aspect), and noisy decimal scores."""
    aspects = ["环境肮脏 环境优雅", "服务冷漠 服务周到", "菜品难吃 菜品美味", "分量不足 分量充足"]
    rng, texts, stars = random.Random(seed), [], [1 + row % 5 for row in range(count)]
    for star in stars:
        clauses = [pair.split()[rank < star - 1] for rank, pair in enumerate(rng.sample(aspects, 4))]
        clauses += [
            "".join(chr(rng.randrange(0x5000, 0x5100)) for _character in range(4)) for _clause in range(3)
        ]
        texts.append("，".join(rng.sample(clauses, len(clauses))))
    return texts, stars, [round(star + rng.uniform(-0.4, 0.4), 2) for star in stars]


@contextmanager
def start_server(model, directory, *flags, key="", python=(sys.executable, "-m", "wenlei")):
    log = directory / "server.log"
    command = [*python, "serve", model, "--port", "0", *flags]
    environment = os.environ | {"WENLEI_API_KEY": key}
    with (
        log.open("wb") as file,
        subprocess.Popen(command, stderr=file, stdout=file, env=environment) as process,
    ):

        def find_url():
            assert process.poll() is None, log.read_text("utf-8")
            return re.search(r"at (http://\S+)/\n", log.read_text("utf-8"))

        try:
            url = wait_until(find_url)[1]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                yield Server(url, http, process, log)
        finally:
            process.kill()


@cache
def train_multi_label_model():
    """Trained on the columns 标题 and 正文, with markup as the label for sport."""
    corpus = load_sample()
    class_names = [XSS_PAYLOAD if label == "体育" else label for label in corpus.labels]
    pairs = [(row, (row * 7 + 130) % len(class_names)) for row in range(0, len(class_names), 2)]
    texts = [f"{corpus.texts[a]}\n{corpus.texts[b]}" for a, b in pairs] + corpus.texts[1::4]
    labels = [[class_names[a], class_names[b]] for a, b in pairs] + [[name] for name in class_names[1::4]]
    paired_corpus = wenlei.Corpus.from_lists(texts, labels)
    paired_corpus.text_columns = ("标题", "正文")
    return wenlei.train(paired_corpus, epochs=1, progress=False)
