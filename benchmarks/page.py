"""Write docs/papers.md and its plots from results.jsonl."""

from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from scripts.download import ROOT
from spacy_pcd.extras import require_extra

from .papers.figures import Figures, Named, cell, markdown
from .papers.published import BEST_RECIPE, CONCEPTS, CORPORA, CURVE_SHOTS, RECIPES, SHARES, SHOTS
from .results import read_runs

DOCS = ROOT / "docs"
TEMPLATE = Path(__file__).parent / "papers" / "page.md"
SNIPS = "snips_coach"
PCD, WEIGHTED, STL = ("PCD", "paper"), ("PCD-Iw", "paper"), ("STL", "paper")
BEST = BEST_RECIPE[0], f"paper-{BEST_RECIPE[1]}"
Lines = dict[str, dict[int, float | None]]


def transfer_tables(figures: Figures, dataset: str) -> str:
    names = ("CT", "Coach+TR", "CZSL", "CZSL-Adv", "PCD", "PCD-Iw")
    columns: dict[str, Named] = {name: (name, "paper") for name in names}
    if dataset == "smp":
        columns["on the encoder"] = ("PCD", "encoder")
    return "\n\n".join(figures.transfer_table(dataset, n, columns) for n in SHOTS[dataset])


def recipes_table(figures: Figures) -> str:
    rows = {f"{s} {t}".strip(): (s, f"paper-{t}" if t else "paper") for s, t in RECIPES}
    rows |= {"two-step PCD": ("PCD", "two-step"), "two-step PCD N": ("PCD", "two-step-N")}
    recorded = {(run["system"], run["variant"]) for run in figures.runs if "share" in run}
    rows |= {" ".join(named): named for named in sorted(recorded - set(rows.values()))}  # --ner
    return figures.multitask_table(rows)


def claims_table(figures: Figures) -> str:
    claims: list[tuple[str, Named, Named, dict[str, Any]]] = []
    for name, dataset in (("SNIPS", SNIPS), ("SMP", "smp")):
        none, few = ({"dataset": dataset, "shots": shots} for shots in SHOTS[dataset])
        claims += [
            (f"Instance weighting helps: {name}, 0 shots", WEIGHTED, PCD, none),
            (f"Instance weighting helps: {name}, {few['shots']} shots", WEIGHTED, PCD, few),
            (f"Markers help: {name}, 0 shots", PCD, ("PCD", "no-markers"), none),
            (f"PCD beats Coach+TR: {name}, 0 shots", PCD, ("Coach+TR", "paper"), none),
        ]
    tenth = {"share": 10}
    claims += [
        ("H-MTL N beats STL", BEST, STL, tenth),
        ("MTL-FSN N beats STL", ("MTL-FSN", "paper-N"), STL, tenth),
        (
            "N helps two-step PCD",
            ("PCD", "two-step-N"),
            ("PCD", "two-step"),
            tenth,
        ),
    ]
    rows = ([claim, *figures.difference(a, b, **setting)] for claim, a, b, setting in claims)
    return markdown(["claim", "difference in F1", "pairs", "here"], rows)


def concepts_table(figures: Figures) -> str:
    def figure(named: Named, corpus: str, concept: str) -> float | None:
        return (figures.one(named, "concepts", dataset=corpus, share=10) or {}).get(concept)

    rows = (
        [
            f"{CORPORA[corpus]}: {name}",
            cell(figure(STL, corpus, name), concept.alone),
            cell(figure(BEST, corpus, name), concept.with_tasks),
        ]
        for corpus, concepts in CONCEPTS.items()
        for name, concept in concepts.items()
    )
    return markdown(["development lines", "STL", "H-MTL N"], rows)


def tasks_table(figures: Figures) -> str:
    rows = []
    for name, task, letter in (("named entities", "ner", "N"), ("semantic tags", "semtag", "S")):
        scores = [figures.one(("STL", "alone"), dataset=task)]
        named = ("MTL-FSN", f"paper-{letter}")
        scores += (figures.one(named, f"aux_{task}_f", dataset=c, share=10) for c in CORPORA)
        rows.append([name, *map(cell, scores)])
    return markdown(["", "alone", *(f"beside {name}" for name in CORPORA.values())], rows)


def learning_curve(figures: Figures) -> Lines:
    def line(first: Named, later: Named) -> dict[int, float | None]:
        shots = (0, *CURVE_SHOTS)
        return {n: figures.over_targets(later if n else first, SNIPS, n) for n in shots}

    return {
        "general model": line(("general", "names"), ("general", "fit")),
        "PCD-Iw, with six other domains": line(WEIGHTED, WEIGHTED),
        "spaCy's ner": line(("ner", "efficiency"), ("ner", "efficiency")),
    }


def gains(figures: Figures) -> Lines:
    return {
        name: {share: figures.gain(BEST, STL, dataset=corpus, share=share) for share in SHARES}
        for corpus, name in CORPORA.items()
    }


def lines_table(lines: Lines, unit: str) -> str:
    header = [f"{x}{unit}" for x in next(iter(lines.values()))]
    return markdown(["", *header], ([name, *map(cell, ys.values())] for name, ys in lines.items()))


def has_points(lines: Lines) -> bool:
    return any(sum(y is not None for y in line.values()) > 1 for line in lines.values())


def plot(lines: Lines, x_label: str, y_label: str, path: Path) -> None:
    with require_extra("benchmarks"):
        from matplotlib.figure import Figure

    axes = (figure := Figure((6, 3.4), layout="constrained")).subplots()
    for (name, line), marker in zip(lines.items(), "os^", strict=True):
        points = {x: y for x, y in line.items() if y is not None}
        axes.plot(list(points), list(points.values()), marker=marker, label=name)
    axes.set(xlabel=x_label, ylabel=y_label, xticks=list(line))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def render(figures: Figures) -> str:
    template = Template(TEMPLATE.read_text("utf-8"), undefined=StrictUndefined, trim_blocks=True)
    text = template.render(
        snips=transfer_tables(figures, SNIPS),
        smp=transfer_tables(figures, "smp"),
        recipes=recipes_table(figures),
        claims=claims_table(figures),
        concepts=concepts_table(figures),
        tasks=tasks_table(figures),
        curve=lines_table(learning_curve(figures), " lines"),
        gains=has_points(gains(figures)) and lines_table(gains(figures), "%"),
    )
    return text + "\n"


def main() -> None:
    figures = Figures(read_runs())
    (DOCS / "papers.md").write_text(render(figures), "utf-8")
    curve = learning_curve(figures)
    plot(curve, "Labelled lines of the target domain", "F1, mean of SNIPS", DOCS / "curve.png")
    if has_points(gain := gains(figures)):
        plot(gain, "Percent of the training lines", "F1 of H-MTL N, less STL's", DOCS / "gain.png")


if __name__ == "__main__":
    main()
