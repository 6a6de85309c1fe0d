import pytest
import xlsxwriter

from wenlei.utils.i18n import format_as_flag, use_locale


@pytest.fixture
def news():
    """Sixty (label, text) pairs in three classes."""
    stories = {
        "体育": "国足在第{}轮比赛中客场取胜",
        "财经": "央行今日投放{}亿元流动性",
        "科技": "新款芯片性能提升{}个百分点",
    }
    return [(label, story.format(number)) for number in range(20) for label, story in stories.items()]


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file under `tmp_path`."""

    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def save_workbook(tmp_path):
    """Write a workbook with one sheet per keyword argument."""

    def save_workbook(name="news.xlsx", hidden=(), **sheets):
        with xlsxwriter.Workbook(tmp_path / name, {"default_date_format": "yyyy-mm-dd"}) as workbook:
            for title, rows in sheets.items():
                sheet = workbook.add_worksheet(title)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
                if title in hidden:
                    sheet.hide()
        return tmp_path / name

    return save_workbook


@pytest.fixture(autouse=True)
def render_options_as_flags():
    """Render options in messages as command-line flags."""
    with use_locale(option_formatter=format_as_flag):
        yield
