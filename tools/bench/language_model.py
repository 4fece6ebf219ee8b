"""The language model's figures, as a section of the benchmark."""

from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.model import MODEL, benchmark_model
from fuser.tools.bench.report import Report, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Timing

_COLUMNS = {
    "prompt": "prompt_s",
    "per token": "token_s",
    "first result": "first_result_s",
    "all compiled": "all_compiled_s",
}


def model(settings: Settings) -> Report:
    """A language model in eager PyTorch, with Inductor and with fuser. It downloads the model."""
    report = Report(f"{MODEL}, float32 (no target)")
    contenders = ["eager", *(["inductor"] if "torch.compile" in settings.peers else []), "fuser"]
    for name in progress("model", [MODEL]):
        results = benchmark_model(name, contenders=contenders, rounds=settings.rounds)
        for contender, figures in results["contenders"].items():
            if not figures["same_tokens"]:
                raise WrongResultError(f"{name}: {contender} gives other tokens than eager PyTorch")
            report.rows[contender] = {column: Timing.of([figures[key]]) for column, key in _COLUMNS.items()}
    return report
