"""The labels that are probably wrong."""

from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.storage.state import State

# Chosen on seeds 100 to 105 of benchmarks/workbench_estimates.py. It depends on the calibration of the model.
MIN_ERROR_SCORE = 1.0


def find_suspects(state: State, snapshot: ModelSnapshot | None) -> list[int]:
    """Return documents, most suspect first. A label that was reviewed or has changed is left out."""
    if not snapshot:
        return []
    scores = {
        document: disagreement.error_score
        for document, disagreement in snapshot.disagreements.items()
        if disagreement.error_score >= MIN_ERROR_SCORE
        and state.answers.get(document) == snapshot.state.answers[document]
        and state.get_label(document).source != "review"
    }
    return sorted(scores, key=lambda document: -scores[document])
