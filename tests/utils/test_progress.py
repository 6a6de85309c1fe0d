import pytest

import wenlei


def test_on_progress_receives_start_and_end_of_each_stage(demo_corpus):
    events = []
    wenlei.train(demo_corpus, model="ngrams", progress=False, on_progress=events.append)
    assert [(event.done, event.total) for event in events if event.stage == "Preparing"] == [
        (0, 500),
        (500, 500),
    ]
    assert (events[-1].done, events[-1].total) == (500, 500)
    assert events[-1].stage != "Preparing"


def test_on_progress_can_cancel_training(demo_corpus):
    events = []

    def cancel_on_third_event(event):
        events.append(event)
        if len(events) == 3:
            raise wenlei.Cancelled

    with pytest.raises(wenlei.Cancelled):
        wenlei.train(demo_corpus, model="ngrams", progress=False, on_progress=cancel_on_third_event)
    assert len(events) == 3


@pytest.mark.parametrize(
    ("read_first", "progress", "is_logged"), [(False, True, True), (False, False, False), (True, True, False)]
)
def test_train_logs_notes_only_for_data_that_it_reads(capsys, read_first, progress, is_logged):
    data = ["国足取胜", "女排夺冠", "央行降息"], ["体育", "體育", "财经"]
    corpus = wenlei.Corpus.from_lists(*data)
    wenlei.train(corpus if read_first else data, model="ngrams", progress=progress)
    assert ("were merged" in capsys.readouterr().err) == is_logged
