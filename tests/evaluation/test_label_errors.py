import csv

import wenlei


def test_suspects_rank_corrupted_labels_first(demo_corpus, tmp_path, run_cli):
    labels = list(demo_corpus.labels)
    corrupted_rows = range(3, 500, 25)
    for row in corrupted_rows:
        labels[row] = "娱乐" if labels[row] == "财经" else "财经"
    data, output = tmp_path / "news.tsv", tmp_path / "suspects.csv"
    data.write_text("".join(map("{}\t{}\n".format, labels, demo_corpus.texts)), "utf-8")
    assert run_cli("inspect", data, "--suspects", 20, "-o", output).returncode == 0
    with output.open(encoding="utf-8-sig", newline="") as file:
        suspects = list(csv.DictReader(file))
    detected = [suspect for suspect in suspects if int(suspect["row"]) - 1 in corrupted_rows]
    assert (len(suspects), len(detected) >= 17) == (20, True)
    first = detected[0]
    assert first["suggested_label"] == demo_corpus.labels[int(first["row"]) - 1] != first["label"]
    assert first["deciding_words"].split()[0] in first["text"]

    first["corrected_label"] = first["suggested_label"]
    with output.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, first)
        writer.writeheader()
        writer.writerows(suspects)
    corrected = wenlei.read([data, output], purpose="train")
    assert len(corrected) == 500
    assert corrected.labels[corrected.texts.index(first["text"])] == first["suggested_label"]
