"""Recall@20 on Gowalla's published split, with settings chosen on a tenth of the training file."""

import gzip

from benchmarks.support.harness import parse_arguments, start_temporary_server
from recsys.evaluation.cases import fetch_cases, fetch_predictions
from recsys.evaluation.metrics import compute_case_metrics
from recsys.evaluation.scratch import Split, open_scratch_database
from recsys.ingest.options import LoadOptions

# The data has no timestamps, so pairs and requests use whole histories.
FIXED_SETTINGS = {"pair_window": None, "history_size": None, "min_shared": 1, "momentum": 0, "order_pairs": False}
INITIAL_SETTINGS = {"customer_discount": 0.75, "asymmetry": 0.8, "shrinkage": 0, "neighbours": 300}
CANDIDATE_CHANGES = [{"customer_discount": 1}, {"asymmetry": 0.75}, {"shrinkage": 0.1}, {"neighbours": 600}]


def convert_to_csv(source_path, target_path):
    with gzip.open(source_path, "rt") as lines:
        rows = (f"{user},{item}\n" for user, *items in map(str.split, lines) for item in items)
        target_path.write_text("customer_id,item_id\n" + "".join(rows))
    return str(target_path)


def score_settings(scratch, settings, cases):
    """Rebuilds with `settings`, and returns the mean Recall@20 on `cases`."""
    scratch.update_settings(FIXED_SETTINGS | settings)
    scratch.rebuild("native")
    lists = fetch_predictions(scratch, "personal", "item_to_item", cases, 20).lists
    metrics = compute_case_metrics(lists, cases, 20)
    print(f"  {settings}: Recall@20 {metrics['recall'].mean():.4f}, NDCG@20 {metrics['ndcg'].mean():.4f}", flush=True)
    return metrics["recall"].mean()


def main():
    data_directory = parse_arguments(__doc__).data_directory / "gowalla"
    with start_temporary_server() as temp_directory, open_scratch_database() as scratch:
        paths = (
            convert_to_csv(data_directory / f"{part}.txt.gz", temp_directory / f"{part}.csv")
            for part in ("train", "test")
        )
        scratch.load_files(*paths, LoadOptions(customers=["0"]))

        print("On the training file")
        scratch.apply_split(Split("hash"))
        cases = fetch_cases(scratch, "personal", 4000)
        best_settings, best_recall = INITIAL_SETTINGS, score_settings(scratch, INITIAL_SETTINGS, cases)
        for change in CANDIDATE_CHANGES:
            if (recall := score_settings(scratch, best_settings | change, cases)) > best_recall:
                best_settings, best_recall = best_settings | change, recall

        print("On the test file")
        scratch.apply_split(Split("file"))
        score_settings(scratch, best_settings, fetch_cases(scratch, "personal"))


if __name__ == "__main__":
    main()
