"""Conventional column names, in Chinese and English."""

import re
import unicodedata
from typing import Literal

PREDICTED_LABEL = "predicted_label"
PREDICTED_VALUE = "predicted_value"
PREDICTED_CONFIDENCE = "predicted_confidence"
PREDICTED_REASON = "predicted_reason"
PREDICTED_SCORES = "predicted_scores"
PREDICTED_PATH = "predicted_path"
PREDICTED_RULE = "predicted_rule"
PREDICTED_SOURCE = "predicted_source"
CORRECTED_LABEL = "corrected_label"
SUGGESTED_LABEL = "suggested_label"
ANSWER, ANSWERED_BY = "answer", "answered_by"  # Written by the workbench.
LLM_LABEL = "llm_label"
LLM_REASON = "llm_reason"

Role = Literal["title", "body", "text", "summary", "label", "topic", "other", "predicted", "corrected"]

# `summary` and `topic` are fallbacks, for files without a body or a label.
_NAMES: dict[Role, str] = {
    "title": "title titles headline heading subject 标题 標題 题目 題目 题名",
    "body": "content contents body article fulltext 正文 内容 內容 全文 文章 正文内容 详情",
    "text": "text texts texta sentence sentences document doc review comment query question "
    "message tweet news raw 文本 文字 文本内容 句子 语句 评论 評論 评语 留言 问题 新闻 新聞 原文 文档",
    "summary": "summary abstract description desc 摘要 简介 簡介 描述",
    "label": "label labels category categories class classes classification labelname categoryname classname "
    "cats annotation 标签 標籤 类别 類別 分类 分類 类目 类别名称 分类名称 类别标签 分类标签",
    "topic": "type topic tag tags channel section cat target y sentiment intent labelid categoryid classid "
    "类型 類型 主题 主題 栏目 欄目 频道 頻道 版块 板块 领域 情感 意图 标注",
    "other": "id no index idx uid docid docno row file url link date time source author keywords "
    "编号 編號 序号 序號 日期 时间 時間 发布时间 来源 來源 作者 链接 网址 关键词 备注",
    "predicted": "predictedlabel predictedconfidence predictedreason predictedscores predictedpath predictedrule "
    "predictedsource predictedvalue llmlabel llmreason",
    "corrected": "correctedlabel",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_PREDICTED_NAMES = tuple(_NAMES["predicted"].split())
_QUALIFIER = re.compile(
    r"^(新闻|新聞|文章|文本|文档|稿件|评论|所属|news|article|doc|review|comment)|\(.*\)$|[*:#]"
)
TEXT_ROLES = ("title", "body", "text", "summary")


# Substrings are weaker evidence: 二级分类 may hold labels, and 发布人账号 does not. The first match wins.
_HINTS: dict[Role, re.Pattern[str]] = {
    "other": re.compile(
        r"\b(pred|predicted|predictions?|suggest(ed|ions?)|drafts?)\b|预测|預測|"
        r"(\b(at|by|time|date|url|link|user|users|annotator|agent|status|count|length|upload|split|version)|"
        r"时间|時間|日期|账号|帐号|昵称|用户名?|姓名|作者|标注[人员者]|链接|网址|图片|电话|备注|字数|[读览击放数]量|"
        r"[赞发论复次]数|单号|稿号|序号)$"
    ),
    "topic": re.compile(
        r"(\b(labels?|class|category|type|topic|tags?|sentiment|rating|stars?)|"
        r"分类|分類|类别|類別|类型|類型|标签|標籤|大类|小类|倾向|极性|情绪)( ?(\d|id|编号|名称))?$"
    ),
    "body": re.compile(r"(\b(content|body|text)|内容|內容|文本|稿件)$|正文"),
}
_ID_NAMES = ("no", "index", "idx", "uid", "docid", "docno", "序号", "序號", "稿号", "单号")
_ID = re.compile(r"(\b|[^a-z])(id|uuid)$|编号$|編號$")


def normalize_name(name: str) -> str:
    """Fold case and width, and remove spacing."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name[:200]).casefold())


def add_prefix(name: str, prefix: str | None) -> str:
    """Return the name of output column `name` for the task that `prefix` identifies."""
    return f"{prefix}_{name}" if prefix else name


def get_column_role(name: str) -> Role | None:
    key = normalize_name(name)
    if key.endswith(_PREDICTED_NAMES):  # With or without a task's prefix.
        return "predicted"
    return _ROLES.get(key) or _ROLES.get(_QUALIFIER.sub("", key))


def is_id_column(name: str) -> bool:
    return normalize_name(name) in _ID_NAMES or bool(_ID.search(name.casefold().replace("_", " ")))


def get_role_hint(name: str) -> Role | None:
    """Return the role that a substring of `name` suggests."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.\-]+", " ", unicodedata.normalize("NFKC", name[:200]))
    words = words.casefold().strip()
    hint = next((role for role, pattern in _HINTS.items() if pattern.search(words)), None)
    return hint or ("other" if _ID.search(words) else None)
