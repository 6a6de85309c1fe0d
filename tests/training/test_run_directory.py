import signal
import subprocess
import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import wenlei
from wenlei.training.run_directory import open_run_directory

SETTINGS = {"epochs": 4, "refit": False, "progress": False}
# Killed while the third checkpoint is half written.
KILLED_RUN_SCRIPT = f"""
import os, signal, sys, torch, wenlei
from wenlei.demo import load_sample

save, saves = torch.save, []
def save_or_kill(state, file):
    saves.append(state)
    if len(saves) == 3:
        file.write(b"half")
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    save(state, file)
torch.save = save_or_kill
wenlei.train(load_sample(), run_dir=sys.argv[1], **{SETTINGS})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_resume_after_sigkill_gives_the_same_model(demo_corpus, tmp_path, capsys):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN_SCRIPT, tmp_path]).returncode == -signal.SIGKILL
    resumed = wenlei.train(demo_corpus, run_dir=tmp_path, resume=True, **SETTINGS | {"progress": True})
    assert "Resuming network after epoch 2" in capsys.readouterr().err
    assert resumed.to_bytes() == wenlei.train(demo_corpus, **SETTINGS).to_bytes()
    assert not list(tmp_path.glob("*.tmp*"))
    curve = EventAccumulator(str(tmp_path / "network")).Reload().Scalars("loss/validation")
    assert [event.step for event in curve] == [point.step for point in resumed.summary.curve]


def test_resume_rejects_other_data_or_settings(demo_corpus, tmp_path):
    wenlei.train(demo_corpus, run_dir=tmp_path, **SETTINGS)
    other = demo_corpus.take(range(1, 500))
    with pytest.raises(wenlei.InputError, match="differs in data"):
        wenlei.train(other, run_dir=tmp_path, resume=True, **SETTINGS)
    with pytest.raises(wenlei.InputError, match="differs in dropout"):
        wenlei.train(demo_corpus, run_dir=tmp_path, resume=True, dropout=0.1, **SETTINGS)
    (tmp_path / "notes.txt").write_text("mine")
    assert wenlei.train(other, run_dir=tmp_path, **SETTINGS).id == wenlei.train(other, **SETTINGS).id
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_locked_run_directory_is_rejected(demo_corpus, tmp_path):
    with (
        open_run_directory(tmp_path, {}, resume=False),
        pytest.raises(wenlei.InputError, match="Another run"),
    ):
        wenlei.train(demo_corpus, run_dir=tmp_path, **SETTINGS)


def test_preset_logs_curves_at_step_zero_each_interval_and_each_epoch(demo_corpus, tmp_path):
    overrides = {"batch_size": 6, "hidden_size": 8, "epochs": 2}
    wenlei.train(demo_corpus, preset="thucnews-bilstm", run_dir=tmp_path, progress=False, **overrides)
    events = EventAccumulator(str(tmp_path / "network")).Reload()
    for tag in ("loss/training", "loss/validation", "accuracy/training", "accuracy/validation"):
        assert [event.step for event in events.Scalars(tag)] == [0, 75, 100, 150]
