import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenlei.config.loading import load_settings
from wenlei.text.characters import DELETED, build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.text.key_table import KeyCounter, KeyTable
from wenlei.text.pii_masking import PII_PLACEHOLDER
from wenlei.text.ragged import Ragged
from wenlei.text.terms import compute_ngram_keys
from wenlei.text.vocabulary import Vocabulary, find_most_common_words
from wenlei.text.windows import sample_windows, split_into_windows

MASK = chr(PII_PLACEHOLDER)


@pytest.fixture(scope="module")
def preprocessor():
    return TextPreprocessor(build_character_pairs(), [])


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("ＮＢＡ總決賽，a股", "NBA总决赛,A股"),
        ("国足 客场\u3000两球\n取胜", "国足客场两球取胜"),
        ("新款 iPhone  15 发布", "新款IPHONE 15发布"),
        ('<p class="正文">国足<br/>取胜</p><!-- 广告 -->', "国足取胜"),
        ("国足&nbsp;客场&nbsp两球&#160;取胜&amp;", "国足客场两球取胜"),
        ("&#39636;&#x80B2;&amp;#26032;&#X95fb;&#97;&#32;&#98;&#60;p&#62;", "体育新闻A B<P>"),
        ("国&#0;&#55357;&#99999999;&#12A;足&#128512;&#;&#x", "国足😀&#;&#X"),
        ("若a<b且c>d，见<NBA周刊>与AT&T", "若A<B且C>D,见<NBA周刊>与AT&T"),
        ("电话13800138000或138 0013 8000或010-6275-1234", f"电话{MASK}或{MASK}或{MASK}"),
        ("错误代码80070005，订单1234567", "错误代码80070005,订单1234567"),
        ("热线：62751234，Tel 6275123", f"热线:{MASK},TEL {MASK}"),
        ("身份证11010519491231002X已注销", f"身份证{MASK}已注销"),
        ("来信Li.Lei+news@mail.example.cn。@记者", f"来信{MASK}。@记者"),
        ("Beyonce\u0301s和Beyoncés", "BEYONCES和BEYONCES"),
        ("2008年涨3.5%至12000点", "2008年涨3.5%至12000点"),
        ("\ufeff国\u200b足\ud800", "国足"),
    ],
)
def test_normalise_folds_characters_and_removes_markup(preprocessor, raw, expected):
    assert preprocessor.normalise_words([raw]) == [expected]


def test_decoded_entity_spans_its_source(preprocessor):
    normalised = preprocessor.normalise(["国&#36275;&#32;&#x80DC;"], track=True)
    assert normalised.source_spans.tolist() == [[0, 1], [1, 9], [14, 22]]


@pytest.mark.parametrize(
    "text",
    [
        "2023-2024赛季",
        "1999—2003年",
        "2008.08.08开幕",
        "20080808",
        "2027/01/05",
        "1234.567亿",
        "3.14159265",
        "21-19 21-15",
        "19-21 15-21 9-21",
        "<IPHONE 15>",
        "3000-5000元",
        "12000000元",
        "1920 1080",
        "2001 2002 2003 2004",
        "2967 6758 339 2021 1854 138 4109 3792 4149 1519 2058 3912",
    ],
)
def test_normalise_keeps_numbers_that_are_not_pii(preprocessor, text):
    assert preprocessor.normalise_words([text]) == [text]


@pytest.mark.parametrize(
    "pii",
    [
        "138_0013_8000",
        "138—0013—8000",
        "138/0013/8000",
        "138.0013.8000",
        "138 - 0013 - 8000",
        "+86 138 0013 8000",
        "１３８００１３８０００",
        "1 3 8 0 0 1 3 8 0 0 0",
        "138****8000",
        "一三八零零一三八零零零",
        "010/62751234",
        "0755_8888_6666",
        "6275-1234",
        "62751234",
        "400-810-8888",
        "+1 415 555 0132",
        "110105 19491231 002X",
        "6222 0212 3456 7890 123",
        "a_b@mail.example.cn",
    ],
)
def test_normalise_masks_pii(preprocessor, pii):
    assert preprocessor.normalise_words([f"请联系{pii}，谢谢"]) == [f"请联系{MASK},谢谢"]


@pytest.mark.parametrize("word", ["迈克尔·乔丹", "iPhone 15", "*ST康美", "C++"])
def test_segmenter_keeps_user_word_with_symbol_or_space(word, tmp_path):
    (tmp_path / "words.txt").write_text(f"{word}\n云计算 5\n{word} 10 nz\n", "utf-8")
    words = load_settings(None, None, {"user_words": tmp_path / "words.txt"}).values.user_words
    assert words == (word, "云计算")
    custom = TextPreprocessor(build_character_pairs(), list(words))
    assert custom.preprocess([f"关于{word}的消息"]).to_word_lists() == [["关于", word.upper(), "的", "消息"]]
    assert "IPHONE 15" not in custom.preprocess(["iPhone 150"]).to_word_lists()[0]


def test_character_mapping_is_idempotent():
    pairs = build_character_pairs()
    assert not np.isin(pairs[pairs[:, 1] != DELETED, 1], pairs[:, 0]).any()


@given(
    st.lists(
        st.text(st.sampled_from("国足取勝aB1 9@.-<>&;/\n😀，\ud800") | st.characters(), max_size=40),
        max_size=5,
    )
)
def test_segmentation_is_lossless_and_batch_independent(preprocessor, texts):
    texts = [*texts, "结束"]
    batched = preprocessor.preprocess(texts).to_word_lists()
    assert batched == [preprocessor.preprocess([text]).to_word_lists()[0] for text in texts]
    assert list(map("".join, batched)) == preprocessor.normalise_words(texts)


def test_segmenter_keeps_dictionary_words_with_capitals(preprocessor):
    assert preprocessor.preprocess(["白色t恤"]).to_word_lists() == [["白色", "T恤"]]


def test_user_dictionaries_are_isolated(preprocessor):
    custom = TextPreprocessor(build_character_pairs(), ["客場兩球"])
    assert "客场两球" in custom.preprocess(["国足客场两球取胜"]).to_word_lists()[0]
    assert "客场两球" not in preprocessor.preprocess(["国足客场两球取胜"]).to_word_lists()[0]


def test_ngram_keys_are_ordered_and_per_document(preprocessor):
    keys = compute_ngram_keys(preprocessor.normalise(["上海", "海上", "NBA2008"]).characters, 2)[0]
    first, second, latin = (keys.take(np.array([row])).values.tolist() for row in range(3))
    assert (
        first[1] == compute_ngram_keys(preprocessor.normalise(["上"]).characters, 2)[0].values[1] != second[1]
    )
    assert (first[0], first[2]) == (second[2], second[0])
    assert first[3] != second[3]
    assert len(latin) == 4


def test_key_counter_and_table_match_reference():
    random = np.random.default_rng(0)
    keys = random.choice(random.integers(2, 2**40, 3000), (400, 50))
    counter = KeyCounter()
    for part in np.split(keys, 8):
        counter.add(Ragged(part.ravel(), np.arange(51) * 50))
    counted_keys, counts = counter.most_common(10**6, 1)
    assert counts.tolist() == [(keys == key).any(axis=1).sum() for key in counted_keys]
    assert KeyTable(counted_keys).lookup(np.append(counted_keys, [0, 12345])).tolist() == [
        *range(len(counted_keys)),
        -1,
        -1,
    ]


def test_most_common_words_respect_rows_and_stop_words(preprocessor):
    documents = preprocessor.preprocess(["国足的比赛", "国足的教练", "央行的利率"])
    assert find_most_common_words(documents, np.arange(2), ["的"], 1, 1) == ["国足"]
    assert set(find_most_common_words(documents, np.arange(2), ["的"], 10, 1)) == {"国足", "比赛", "教练"}


def test_vocabulary_drops_unknown_words_before_truncating(preprocessor):
    vocabulary = Vocabulary(["比赛", "教练"], "", [], drop_unknown=True)
    tokens, _, known = vocabulary.encode(
        preprocessor.preprocess(["央行利率教练比赛教练", "央行"]), max_tokens=2
    )
    assert tokens.values[: tokens.offsets[1], 0].tolist() == [2, 1]
    assert known.tolist() == [2, 0]


@given(st.integers(0, 500), st.integers(1, 20))
def test_windows_cover_every_token_once(length, window):
    starts, lengths = np.array([7]), np.array([length])
    windows = split_into_windows(starts, lengths, window)
    covered = [
        token
        for start, size in zip(windows.starts, windows.lengths, strict=True)
        for token in range(start, start + size)
    ]
    assert covered == list(range(7, 7 + length))
    assert windows.lengths.max() <= window
    sampled = sample_windows(starts, lengths, window, 4, np.random.default_rng(0))
    assert len(sampled.starts) == min(4, len(windows.starts))
    assert set(sampled.starts) <= set(windows.starts)
