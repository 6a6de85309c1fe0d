import bz2
import gzip
import io
import tarfile

import numpy as np
import pytest

import wenlei
from wenlei.vectors.word2vec import MAX_SENTENCE_WORDS
from wenlei.vectors.word2vec_reader import read_vectors

WORDS = ["比赛", "利率", "nba", "醫生"]
VALUES = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
ROWS = "".join(f"{word} {' '.join(map(str, row))} \n" for word, row in zip(WORDS, VALUES, strict=True))


def encode_binary(end):
    return b"4 5\n" + b"".join(
        word.encode() + b" " + row.tobytes() + end for word, row in zip(WORDS, VALUES, strict=True)
    )


def build_tar_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in (("vectors/README.txt", b"About"), ("vectors/zh.txt", f"4 5\n{ROWS}".encode())):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


FORMATS = {
    "header": f"4 5\n{ROWS}".encode(),
    "no header": ROWS.encode(),
    "windows": f"4 5\n{ROWS}".replace("\n", "\r\n").encode("utf-8-sig"),
    "gbk": ROWS.encode("gbk"),
    "bzip2": bz2.compress(ROWS.encode()),
    "tar": build_tar_archive(),
    "binary": encode_binary(b"\n"),
    "binary without newlines, gzip": gzip.compress(encode_binary(b"")),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_read_vectors_supports_format(format_name, tmp_path):
    (tmp_path / "v").write_bytes(FORMATS[format_name])
    vectors = read_vectors(tmp_path / "v")
    assert (vectors.words, vectors.warnings) == (WORDS, [])
    np.testing.assert_array_equal(vectors.values, VALUES)


def test_read_vectors_skips_and_reports_damaged_rows(tmp_path):
    bad = "中\u3000国 1 2 3 4 5\n短 1 2\n坏 1 2 nan 4 5\n".encode() + b"\xe4\xb8 1 2 3 4 5\n"
    (tmp_path / "v").write_bytes(b"20 5\n" + ROWS.encode() + bad)
    vectors = read_vectors(tmp_path / "v")
    assert vectors.words == [*WORDS, "中\u3000国"]
    assert "3 damaged vectors; the first are in rows 6, 7, 8" in vectors.warnings[0]
    assert "declares 20 vectors, but the file has 8" in vectors.warnings[1]
    assert read_vectors(tmp_path / "v", vocabulary={"利率"}).words == ["利率"]


@pytest.mark.parametrize(
    ("name", "shape", "warning"),
    [
        ("char_crlf.vec", (50, 300), ""),
        ("no_header.txt", (98, 64), ""),
        ("gbk_header_too_big.vec", (37, 300), "487"),
    ],
)
def test_read_vectors_parses_sample_files(shared, name, shape, warning):
    vectors = read_vectors(shared / "samples/vectors" / name)
    assert (vectors.values.shape, len(vectors.warnings)) == (shape, bool(warning))
    assert warning in "".join(vectors.warnings)
    assert "的" in vectors.words


def test_read_vectors_rejects_pipe_separated_file(shared):
    with pytest.raises(wenlei.InputError, match=r"Line 1 starts '港\|0.24.*separated by spaces"):
        read_vectors(shared / "samples/vectors/pipe_separated.txt")


def test_train_vectors_reads_sogou_markup(shared):
    assert (
        "公益"
        in wenlei.train_vectors(
            shared / "samples/sogou_doc_markup.dat", word2vec_epochs=1, progress=False
        ).words
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_train_initialises_and_optionally_freezes_embeddings(demo_corpus, tmp_path, capsys, frozen):
    (tmp_path / "v").write_bytes(FORMATS["header"])
    model = wenlei.train(
        demo_corpus, model="gru-attention", vectors=tmp_path / "v", freeze_vectors=frozen, refit=False
    )
    assert "Vectors cover" in capsys.readouterr().err
    network = model.artifact.ensemble.primary_scorer
    learned = network.embeddings.dequantise()[1 + network.vocabulary.words.index("医生")]
    assert np.allclose(learned, VALUES[3], atol=0.015) == frozen


@pytest.mark.parametrize("name", ["news.vec", "news.bin", "news.vec.gz"])
def test_saved_vectors_load_in_wenlei_and_gensim(demo_corpus, tmp_path, run_cli, name):
    gensim = pytest.importorskip("gensim")
    texts = [f"{text} New York \u3000 13800138000" for text in demo_corpus.texts]
    (tmp_path / "news.txt").write_text("\n".join(texts), "utf-8")
    options = ["--size", 16, "--min-count", 2, "--epochs", 30, "--skip-gram", "--threads", 1]
    assert run_cli("vectors", "train", tmp_path / "news.txt", "-o", tmp_path / name, *options).returncode == 0
    gensim_vectors = gensim.models.KeyedVectors.load_word2vec_format(
        tmp_path / name, binary=name.endswith("bin")
    )
    assert read_vectors(tmp_path / name).words == gensim_vectors.index_to_key
    assert "13800138000" not in gensim_vectors
    listed = run_cli("vectors", "similar", tmp_path / name, "york").stdout.split()[::2]
    assert listed == [word for word, _ in gensim_vectors.most_similar("YORK")]

    settings = {"embedding_size": 16, "min_count": 2, "word2vec_epochs": 30, "skip_gram": True}
    retrained = wenlei.train_vectors(texts, threads=1, progress=False, **settings)
    np.testing.assert_allclose(retrained.values, gensim_vectors.vectors, rtol=1e-5)


def test_train_vectors_covers_words_past_gensim_sentence_limit(demo_corpus):
    text = "".join(demo_corpus.texts) * 2 + "麒麟，凤凰，" * 200
    vectors = wenlei.train_vectors([text], min_count=1, threads=1, progress=False)
    untrained = np.sqrt(100 / 3) / 100
    assert np.linalg.norm(vectors.values[vectors.words.index("麒麟")]) > 3 * untrained


def test_sentence_limit_matches_gensim():
    assert pytest.importorskip("gensim.models.word2vec").MAX_WORDS_IN_BATCH == MAX_SENTENCE_WORDS
