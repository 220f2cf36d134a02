from benchmarks import tables
from benchmarks.papers.figures import Figures
from benchmarks.papers.published import TARGETS

OURS, THEIRS = ("PCD-Iw", "paper"), ("PCD", "paper")


def smp_runs(named, scores):
    setting = {"system": named[0], "variant": named[1], "dataset": "smp", "shots": 0, "seed": 0}
    return [setting | {"target": t, "f1": f} for t, f in zip(TARGETS["smp"], scores, strict=False)]


def test_a_mean_waits_for_every_target():
    assert Figures(smp_runs(OURS, range(6))).over_targets(OURS, "smp", 0) is None
    assert Figures(smp_runs(OURS, range(7))).over_targets(OURS, "smp", 0) == 3


def test_a_claim_holds_only_beyond_the_spread():
    def verdict(scores):
        runs = smp_runs(OURS, scores) + smp_runs(THEIRS, [10, 20, 30, 40])
        return Figures(runs).difference(OURS, THEIRS)

    assert verdict([12, 23, 34]) == ["+3.0 ± 1.0", "3", "holds"]
    assert verdict([8, 17, 26])[2] == "reversed"
    assert verdict([11, 23, 35])[2] == "not shown"


def test_recorded_and_repeated_jobs_are_skipped():
    jobs = list(tables.transfer("smp"))
    recorded = [*jobs[0].settings(), jobs[1].settings()[0]]
    assert tables.missing_jobs(jobs + jobs, recorded) == jobs[1:]
