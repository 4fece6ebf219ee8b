import json

from test_transformers import llama

from fuser.tools.bench.model import benchmark_model, model_table


def test_it_reports_each_contender(tmp_path):
    llama(layers=1).save_pretrained(tmp_path)
    results = benchmark_model(
        str(tmp_path), contenders=("eager", "fuser"), prompt_tokens=5, new_tokens=4, rounds=1
    )
    assert json.loads(json.dumps(results)) == results
    for figures in results["contenders"].values():
        assert figures.keys() == {"prompt_s", "token_s", "first_result_s", "all_compiled_s", "same_tokens"}
        assert figures["same_tokens"]
    names = [line.split("|")[1].strip() for line in model_table(results).splitlines()[4:]]
    assert names == ["eager", "fuser", "fuser / eager"]
