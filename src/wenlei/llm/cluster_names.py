"""Naming and describing clusters with an LLM."""

import re
from dataclasses import replace

from wenlei.corpus.spellings import normalize_spelling
from wenlei.llm.answers import iter_json_values, strip_reasoning
from wenlei.llm.client import LlmClient
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.masking import prepare_texts
from wenlei.llm.prompts import DATA_NOTICE, Prompt, build_object_schema
from wenlei.llm.responses import Outcome, Response
from wenlei.results.clusters import Cluster, Clustering
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.progress import Progress
from wenlei.utils.terminal import sanitise_text

MAX_NAME_CHARACTERS, MAX_DESCRIPTION_CHARACTERS, MAX_EXAMPLE_CHARACTERS = 20, 200, 300
_INSTRUCTION = (
    "用户发来一组同类文本的关键词和例文。请把这一组作为一个分类类别，起一个二到八个字的名称，"
    f"再用一句话说明什么样的文本属于这一类。\n{DATA_NOTICE}\n"
    '只输出一个 json 对象，不要解释。格式：{"name": "名称", "description": "说明"}'
)
_PROMPT = Prompt(
    [{"role": "system", "content": _INSTRUCTION}],
    build_object_schema(
        name={"type": "string", "maxLength": MAX_NAME_CHARACTERS},
        description={"type": "string", "maxLength": MAX_DESCRIPTION_CHARACTERS},
    ),
)
# Readers treat these as separators of labels or levels.
_SEPARATORS = re.compile(r"\s*(?:[,，、|｜;；/]|##)+\s*")
_DECORATION = " *_`#\"'“”「」《》【】[]。."


def name_clusters(clustering: Clustering, endpoint: Endpoint, progress: Progress) -> Clustering:
    """Send one request for each cluster. A cluster without a usable answer keeps its name."""
    if not clustering.clusters:
        return clustering
    client = LlmClient(endpoint, _PROMPT, len(clustering.clusters), progress)
    responses = client.complete_texts(list(map(_describe_cluster, clustering.clusters)))
    client.raise_if_failed()
    clusters, named_count = [], 0
    used_names = {normalize_spelling(cluster.name) for cluster in clustering.clusters}
    for cluster, response in zip(clustering.clusters, responses, strict=True):
        name, description = _parse_name(response)
        if name and name != cluster.name:
            # Rows with the same name would be merged, which is the user's decision.
            while normalize_spelling(name) in used_names:
                name = f"{name}·{cluster.id}"
            used_names.add(normalize_spelling(name))
        clusters.append(replace(cluster, name=name, description=description) if name else cluster)
        named_count += bool(name)
    message = _("The LLM named {count:,} of {total:,} clusters.", count=named_count, total=len(clusters))
    progress.log(join_sentences(message, client.usage.summary_message))
    return replace(clustering, clusters=clusters)


def _describe_cluster(cluster: Cluster) -> str:
    examples = (" ".join(text.split()) for text in prepare_texts(cluster.examples, MAX_EXAMPLE_CHARACTERS))
    return "\n".join(
        [f"关键词：{'、'.join(cluster.keywords)}", "例文：", *(f"- {text}" for text in examples)]
    )


def _parse_name(response: Response | None) -> tuple[str, str]:
    """Return the name and the description, or empty strings."""
    if response is None or response.outcome is not Outcome.ANSWERED:
        return "", ""
    answer = strip_reasoning(response.text)
    record = next((value for value in iter_json_values(answer) if isinstance(value, dict)), {"name": answer})
    name, description = (
        " ".join(sanitise_text(value).split()) if isinstance(value, str) else ""
        for value in (record.get("name") or record.get("label"), record.get("description"))
    )
    name = _SEPARATORS.sub("·", name.strip(_DECORATION))
    # A number would collide with a cluster's id.
    is_valid = len(name) <= MAX_NAME_CHARACTERS and name[:1].isalnum() and any(map(str.isalpha, name))
    return (name, description[:MAX_DESCRIPTION_CHARACTERS]) if is_valid else ("", "")
