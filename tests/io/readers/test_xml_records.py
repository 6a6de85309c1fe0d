"""XML, RSS and Atom."""

import pytest

import wenlei
from wenlei.utils.errors import InputError

DOCUMENTS = [("国足客场取胜", "昨晚国足在客场两球取胜。"), ("央行宣布降准", "央行今日宣布下调准备金率。")]
DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
LAYOUTS = {
    "rootless": (DECLARATION + "{}", "<doc><id>1</id><title>{}</title><body>{}</body></doc>\n"),
    "undeclared": ("{}", "<doc><title>{}</title><content>{}</content></doc>\n"),
    "paragraphs": (
        "\ufeff<!DOCTYPE a SYSTEM 'a.dtd'><a>{}</a>",
        "<b1><title>{}</title><body><p>{}</p><p/></body></b1>",
    ),
    "rss": (
        "<rss><channel><title>新闻</title><category>甲</category><category>乙</category>{}</channel></rss>",
        "<item><title>{}</title><description><![CDATA[{}]]></description></item>",
    ),
    "atom": (
        '<feed xmlns="urn:atom"><title>新闻</title>{}</feed>',
        '<entry><title>{}</title><link href="a"/><summary>{}</summary></entry>',
    ),
    "attributes": ("<news>{}</news>", '<story title="{}" content="{}"/>'),
    "fields": (
        "<table_data>{}</table_data>",
        '<row><field name="title">{}</field><field name="body">{}</field></row>',
    ),
}


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_takes_one_row_per_record(save, layout, count):
    if count == 1 and layout in ("paragraphs", "attributes"):
        count = 3000  # These have no conventional tag, so they must repeat.
    root, record = LAYOUTS[layout]
    documents = (DOCUMENTS * count)[:count]
    path = save("a.xml", root.format("".join(record.format(*document) for document in documents)))
    assert wenlei.read(path, purpose="predict").texts == ["\n".join(document) for document in documents]


def test_read_takes_labels_and_html_entities(save, news):
    records = "".join(f'<doc category="{label}">{text}&hellip;&amp;</doc>' for label, text in news)
    corpus = wenlei.read(save("a.xml", f'<?xml version="1.0" encoding="gbk"?><docs>{records}</docs>', "gbk"))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == [
        (label, f"{text}…&") for label, text in news
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<!DOCTYPE a [<!ENTITY b "取胜">]><a><doc>&b;</doc></a>', "DOCTYPE"),
        ("<a>\n<doc>国足取胜</doc>\n<doc>央行降准", r"not well-formed XML \(.*line 4"),
        ("<a>" * 200, "100 levels"),
        (
            "<a>" + "<group><doc>国足取胜</doc><doc>央行降准</doc></group>" * 2 + "</a>",
            "<doc> records inside <group>",
        ),
        ("", "no XML records"),
    ],
)
def test_read_rejects_unreadable_xml(save, content, expected):
    with pytest.raises(InputError, match=expected):
        wenlei.read(save("a.xml", DECLARATION + content), purpose="predict")
