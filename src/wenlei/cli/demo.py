"""`wenlei demo`"""

from wenlei import api
from wenlei.cli.console import print_note, print_result
from wenlei.demo import SENTENCES, load_sample
from wenlei.results.table import Table
from wenlei.utils.i18n import _


def demo() -> None:
    """Train on a bundled sample, and classify a few new sentences."""
    corpus = load_sample()
    print_note(
        _(
            "Training on {count} model-written news items. The first run also compiles some code.",
            count=len(corpus),
        )
    )
    model = api.train(corpus)
    rows = [
        [result.text, str(result.label), " ".join(result.keywords[:3]), f"{result.confidence:.3f}"]
        for result in model.explain(SENTENCES)
    ]
    table = Table([_("text"), _("label"), _("keywords"), _("confidence")], rows, text_column_count=3)
    print_result(
        model.summary.summary_message,
        model.summary.build_score_table(),
        table,
        _("Next: wenlei train YOUR_FILE -o news.wenlei"),
        _("To label this sample in your browser while a model learns: wenlei workbench practice --sample"),
    )
