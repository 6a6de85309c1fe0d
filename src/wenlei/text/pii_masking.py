"""Masking of phone, ID and card numbers and e-mail addresses.

The model stores the regular expression. A kernel selects candidate spans, so most texts never reach it.
"""

import re

import numpy as np

from wenlei.text.normalisation import NormalisedTexts
from wenlei.text.ragged import to_code_points, to_text
from wenlei.utils.kernels import kernel

PII_PLACEHOLDER = 0xFFFC
MIN_DIGITS = 7  # the shortest phone number
CONTEXT_LENGTH = 18  # lookaround available to the pattern on each side

_NUMERALS = "〇零一幺二三四五六七八九"
_JOINER = r"[ ._/~·—–()-]{1,2}"
_UNIT = r"[%万亿元人个名次件吨米股点户辆台份票条手张家位块倍年]|[美港欧日]元|平方|公[里斤顷]|千[克米瓦]"
_YEAR = r"(?:1[0-9]|20)[0-9]{2}"
_PHONE_WORDS = ("电话|手机|座机|固话|热线|专线|传真|致电|来电|拨打|联系|总机|咨询", "TEL|FAX", "PHONE")
# A lookbehind has a fixed width, so there is one for each word length and gap. A gap may hold another number.
_AFTER_PHONE_WORD = "|".join(
    f"(?<=(?:{words}){'.' * gap}{other_number})"
    for words in _PHONE_WORDS
    for gap in range(5)
    for other_number in ("", "D{7}.", "D{8}.")
)
_NUMBERS = (
    # A mobile number, in any usual grouping, digit by digit, or with its middle starred.
    r"(?:\+?(?:00)?86J?)?1[3-9]D(?:J?[0-9*]{4}J?D{4}|JD{3}JD{5}|DJD{3}JD{4}|DJD{4}JD{3})|1J[3-9](?:JD){9}(?!JD)",
    r"(?:\+?(?:00)?86J?D{2,3}|0D{2,3})JD{3,4}J?D{4}",  # a land line
    r"\+D{1,3}(?:J?D){8,12}",  # an international number
    r"[48]00JD{3}JD{4}|[48]00JD{4}JD{3}|[2-9]D{2}J[2-9]D{2}[.-]D{4}",
    r"D{6}J?D{4}J?D{2}J?D{2}J?D{3}[0-9X]",  # an ID
    r"[3-6]D{3}(?:JD{4}){3}(?:JD{1,3})?",  # a card
    # A local number, unless it is a year range, a quantity, a decimal fraction or a date.
    rf"(?<!D[ .])(?!{_YEAR}J{_YEAR}|D*0JD*0(?!D))[2-9]D{{2,3}}[ _—–-]D{{4}}(?! D|{_UNIT})",
    # A bare number. With seven or eight digits it may be an error code, so it needs a word for a telephone.
    rf"(?<!D\.)(?!{_YEAR}(?:0[1-9]|1[0-2])[0-3]D(?!D))(?=D{{7}})"
    rf"(?:D{{9,}}|(?:{_AFTER_PHONE_WORD})D{{7,8}}|D{{7,8}}(?=[^0-9,。]{{0,3}}(?:电话|热线|传真)))(?!\.D|{_UNIT})",
)
# Matches of the group `kept` are not masked: long lists of short numbers, such as token ids.
PII_PATTERN = "|".join(
    [
        r"(?<![A-Z0-9._+%-])[A-Z0-9._+%-]{0,64}@[A-Z0-9-]+\.[A-Z0-9.-]*[A-Z]{2}",
        "(?<![0-9])(?:{})(?![0-9])".format(
            "|".join(_NUMBERS).replace("J", f"(?:{_JOINER})").replace("D", "[0-9]")
        ),
        f"[一幺][三四五六七八九][{_NUMERALS}]{{9}}",
        "(?P<kept>(?<![0-9])[0-9]{1,5}(?: [0-9]{1,5}(?![0-9])){9,})",
    ]
)

# Each character's weight towards `MIN_DIGITS`. A match never contains an `_OTHER` character.
_OTHER = -1
_WEIGHTS = np.full(0x10000, _OTHER, np.int8)
_WEIGHTS[to_code_points(["ABCDEFGHIJKLMNOPQRSTUVWXYZ ._/~·—–()-+%*"]).values] = 0
_WEIGHTS[to_code_points(["0123456789", _NUMERALS]).values] = 1
_WEIGHTS[ord("@")] = MIN_DIGITS


def mask_pii(texts: NormalisedTexts, pattern: re.Pattern[str]) -> NormalisedTexts:
    codes, spans = texts.characters.values, []
    runs = np.empty((len(codes) // 2 + len(texts.characters.offsets), 4), np.int32)
    count = _find_candidates(codes, texts.characters.offsets, _WEIGHTS, runs)
    for first, start, end, last in runs[:count].tolist():
        for match in pattern.finditer(to_text(codes[first:last]), start - first):
            if not match.lastgroup and first + match.start() < end:
                spans.append((first + match.start(), first + match.end()))
    if not spans:
        return texts
    starts, ends = np.array(spans).T
    codes[starts] = PII_PLACEHOLDER
    if len(texts.source_spans):
        texts.source_spans[starts, 1] = texts.source_spans[ends - 1, 1]
    return texts.remove_spans(np.stack([starts + 1, ends], axis=1))


@kernel
def _find_candidates(codes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, runs: np.ndarray) -> int:
    """Fill `runs` with `[context start, start, end, context end]` of each candidate, and return the count."""
    count = 0
    for document in range(len(offsets) - 1):
        first, last = offsets[document], offsets[document + 1]
        start, digits = first, 0
        for position in range(first, last + 1):
            code = codes[np.uint64(position)] if position < last else np.uint32(0)
            weight = weights[code] if code < len(weights) else _OTHER
            if weight == _OTHER and digits >= MIN_DIGITS:
                runs[count, 0], runs[count, 1] = max(start - CONTEXT_LENGTH, first), start
                runs[count, 2], runs[count, 3] = position, min(position + CONTEXT_LENGTH, last)
                count += 1
            digits = 0 if weight == _OTHER else digits + weight
            start = position + 1 if weight == _OTHER else start
    return count
