from test_transformers import llama

from fuser.tools.bench.model import compare


def test_it_reports_each_contender(tmp_path):
    llama(layers=1).save_pretrained(tmp_path)
    report = compare(str(tmp_path), ("eager", "fuser"), rounds=1, prompt_tokens=5, new_tokens=4)
    assert list(report.rows) == ["eager", "fuser"]
    for row in report.rows.values():
        assert list(row) == ["prompt", "per token", "first result", "all compiled"]
        assert all(time.median > 0 for time in row.values())
