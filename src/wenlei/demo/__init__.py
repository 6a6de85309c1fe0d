"""The bundled sample: 500 short news items in five classes, model-written and model-labelled."""

from importlib.resources import as_file, files

from wenlei.corpus.corpus import Corpus
from wenlei.io.reading import read_corpus

SENTENCES = [
    "国足客场两球取胜，主教练称赞球员防守",
    "央行下调利率，银行股午后集体上涨",
    "新款手机搭载自研芯片，支持卫星通信",
    "这部喜剧电影上映三天，票房突破五亿",
    "医生提醒：长期熬夜会增加高血压风险",
]


def load_sample() -> Corpus:
    with as_file(files("wenlei.demo") / "news.tsv") as path:
        return read_corpus(path)
