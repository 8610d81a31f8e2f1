"""Against published values, and against planted laws."""

import json

import numpy as np
import pytest
from cli.running import unicorn as command

import unicorn
from unicorn.lenses.scaling.analysis import Request, analyse
from unicorn.lenses.scaling.fitting import Runs, fit_runs
from unicorn.lenses.scaling.law import Law

LAW = Law(0.03, 0.0004, 100.0)
LOADS = np.array([1.0, 2, 4, 8, 16, 24, 32, 48, 64, 96])


def figures(*quantities):
    return [number for quantity in quantities for number in (quantity.value, quantity.stderr)]


def fitted(law=LAW, noise=0.02, seed=0, repeats=3, baseline=None, **request):
    return analyse(runs(law, noise, seed, repeats), Request("", "tps", "users", **request), baseline)


def runs(law=LAW, noise=0.02, seed=0, repeats=3):
    loads = np.repeat(LOADS, repeats)
    return Runs(loads, law.throughput(loads) * np.random.default_rng(seed).normal(1, noise, len(loads)))


def test_spec_sdm91_as_published(public_data):
    answer = unicorn.scale(public_data / "scalability/specsdm91.csv", "load", "throughput", at_latency=[0.05])
    found = figures(answer.sigma, answer.kappa, answer.lambda_, answer.peak_throughput, answer.peak_load)
    assert found[::2] == pytest.approx([0.0277285, 1.0437e-4, 89.995, 1884, 96.5], rel=3e-4)
    assert found[1::2] == pytest.approx([0.00912, 1.99e-5, 14.21, 52, 9.0], rel=0.01)
    assert answer.sigma.interval == pytest.approx((0.00240, 0.05305), abs=1e-5)
    usl = answer.laws[-1]
    assert (usl.chi_square, usl.aic, usl.bic) == pytest.approx((27453.72, 63.920, 63.758), rel=1e-5)
    assert sorted(answer.correlations.values()) == pytest.approx([-0.467, -0.243, 0.964], abs=1e-3)
    assert answer.predictions[0].throughput.value == pytest.approx(1884, abs=1)
    assert answer.supported == "usl"


def test_the_ray_tracer_has_a_limit_and_no_peak(public_data, tmp_path):
    path = public_data / "scalability/raytracer.csv"
    answer = unicorn.scale(path, "processors", "throughput")
    assert figures(answer.sigma, answer.lambda_) == pytest.approx([0.05777, 0.0133, 21.849, 2.196], rel=2e-3)
    assert (answer.kappa.value, answer.peak_load, answer.peak_throughput, answer.supported) == (0, None, None, "amdahl")
    assert answer.limit_throughput.value == pytest.approx(378.2, abs=0.1)
    (tmp_path / "six.csv").write_text("\n".join(path.read_text().splitlines()[:7]))
    six = unicorn.scale(tmp_path / "six.csv", "processors", "throughput")
    assert figures(six.sigma, six.kappa, six.lambda_)[::2] == pytest.approx([0.02444, 0.00163, 20.856], rel=3e-3)


def test_oracle_with_loads_below_one(public_data):
    answer = unicorn.scale(public_data / "scalability/oracledb.csv", "db_time", "txn_rate")
    found = figures(answer.sigma, answer.kappa, answer.lambda_)
    assert found == pytest.approx([0.44137, 0.0467, 0.04530, 0.0162, 3.3861, 0.0611], rel=3e-3)
    assert (answer.peak_throughput.value, answer.peak_load.value) == pytest.approx((4.741, 3.512), abs=1e-3)


def test_a_law_without_noise_is_recovered_with_all_that_follows_from_it():
    answer = fitted(noise=0, loads=[200], latencies=[0.02, 0.001], throughputs=[1000, 1e6])
    assert figures(answer.sigma, answer.kappa, answer.lambda_)[::2] == pytest.approx(LAW, rel=1e-6)
    far, by_latency, by_throughput = answer.predictions
    stretch = 1 + 0.03 * 199 + 0.0004 * 200 * 199
    found = figures(far.throughput, far.latency, far.efficiency, far.queue_length)[::2]
    assert found == pytest.approx([20000 / stretch, stretch / 100, 1 / stretch, 200 - 200 / stretch])
    assert (far.extrapolated, by_latency.extrapolated) == (True, False)
    assert by_latency.load.value / LAW.throughput(by_latency.load.value) == pytest.approx(0.02)
    assert LAW.throughput(by_throughput.load.value) == pytest.approx(1000)
    assert by_throughput.load.value < LAW.peak_load()
    assert sum("no load has" in caveat for caveat in answer.caveats) == 2


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("law", "name"), [(Law(0, 0, 50), "linear"), (Law(0.05, 0, 50), "amdahl"), (LAW, "usl")])
def test_the_simplest_law_that_fits_is_named(law, name, noise):
    assert fitted(law, noise).supported == name


@pytest.mark.slow
def test_intervals_cover_the_truth_where_noise_grows_with_throughput():
    hits = []
    for seed in range(60):
        answer = fitted(noise=0.05, seed=seed)
        found = (answer.sigma, answer.kappa, answer.lambda_, answer.peak_load)
        truths = zip(found, (*LAW, LAW.peak_load()), strict=True)
        hits += [quantity.interval[0] <= truth <= quantity.interval[1] for quantity, truth in truths]
    assert 0.9 <= np.mean(hits) < 0.995


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["constant", "proportional"])
def test_one_run_a_load_is_covered_under_either_noise_without_needless_width(noise):
    rng, truth, peak = np.random.default_rng(0), LAW.throughput(LOADS), LAW.throughput(LAW.peak_load())
    hits, widths = [], []
    for _ in range(120):
        measured = Runs(LOADS, rng.normal(truth, 0.04 * truth if noise == "proportional" else 20))
        default, told = (
            fit_runs(measured, kind).propagate(lambda law: law.throughput(law.peak_load())) for kind in (None, noise)
        )
        hits.append(default.interval[0] <= peak <= default.interval[1])
        widths.append(np.ptp(default.interval) / np.ptp(told.interval))
    assert np.mean(hits) >= 0.9
    assert np.median(widths) < 1.1


def test_where_the_noise_is_in_doubt_only_the_intervals_differ_from_least_squares():
    default, constant, proportional = (
        analyse(runs(noise=0.04, seed=3, repeats=1), Request("", "tps", "users", kind))
        for kind in (None, "constant", "proportional")
    )
    assert figures(default.kappa, default.peak_throughput) == figures(constant.kappa, constant.peak_throughput)
    widths = [np.ptp(answer.peak_throughput.interval) for answer in (constant, default, proportional)]
    assert 1.2 * widths[0] < widths[1] == pytest.approx(widths[2], rel=0.2)
    assert "allow for both" in default.caveats[-1]


def test_a_log_with_large_proportional_noise_is_fitted_without_bias():
    rng = np.random.default_rng(0)
    loads = rng.uniform(1, 96, 2000)
    answer = analyse(Runs(loads, LAW.throughput(loads) * rng.gamma(25, 1 / 25, 2000)), Request("", "tps", "users"))
    low, high = answer.peak_throughput.interval
    assert answer.noise == "proportional"
    assert low < LAW.throughput(LAW.peak_load()) < high < 1.04 * low


def test_a_column_of_deviations_weighs_each_row_by_one_over_it():
    throughputs, deviations = LAW.throughput(LOADS), np.ones(len(LOADS))
    throughputs[5], deviations[5] = throughputs[5] + 300, 300
    answer = analyse(Runs(LOADS, throughputs, deviations), Request("", "tps", "users"))
    assert answer.laws[-1].chi_square == pytest.approx(1, rel=1e-3)


def test_the_robust_fit_leaves_out_a_ruined_run_and_no_other():
    spoiled = runs(repeats=1)
    spoiled.throughputs[7] *= 0.5
    plain, robust = (analyse(spoiled, Request("", "tps", "users", robust=robust)) for robust in (False, True))
    assert "1 of 10 runs, at users 48." in robust.caveats[-1]
    assert robust.peak_load.value == pytest.approx(LAW.peak_load(), rel=0.05)
    peak = LAW.throughput(LAW.peak_load())
    assert abs(robust.peak_throughput.value / peak - 1) < 0.01 < 0.05 < abs(plain.peak_throughput.value / peak - 1)
    assert len(fitted(repeats=1, robust=True).points) == 10


@pytest.mark.parametrize(
    ("law", "verdicts"),
    [(LAW, "same same same"), (Law(0.06, 0.0004, 100), "worse same same"), (Law(0.03, 0.0008, 100), "same worse same")],
)
def test_a_comparison_names_the_coefficient_that_regressed(law, verdicts):
    assert [change.verdict for change in fitted(law, baseline=runs(seed=1)).changes] == verdicts.split()


@pytest.mark.slow
def test_the_command_reads_a_spreadsheets_file_and_draws_the_fit(tmp_path, open_page):
    rows = [f"{load:g};{LAW.throughput(load):.4f}".replace(".", ",") for load in LOADS]
    (tmp_path / "runs.csv").write_text("\ufeffLoad test\n\nUsers;<b>TPS\n" + "\n".join([*rows, "0;0", "Total;9"]))
    flags = ["--load", "users", "--throughput", "<b>tps"]
    answer = json.loads(command(tmp_path, "scale", "runs.csv", *flags, "--json", "--report", "fit.html").stdout)
    assert [answer[name]["value"] for name in ("sigma", "kappa", "lambda")] == pytest.approx(LAW, rel=1e-4)
    assert "Left out 1 of 11 rows" in answer["caveats"][-1]
    page = open_page((tmp_path / "fit.html").read_text())
    assert page.inner_text("h1").startswith(f"<b>tps peaks at {round(LAW.throughput(LAW.peak_load()), -1):,.0f}")
    page.wait_for_selector(".plot svg")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1,5\n2,9\n2,8\n4,15", "needs 4 different values.*has 3"),
        ("1,5\n-2,9", "line 3.*negative"),
        ("1,5\n2,many", "not a number"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused(tmp_path, rows, words):
    (tmp_path / "runs.csv").write_text(f"n,x\n{rows}\n")
    with pytest.raises(unicorn.InputError, match=words):
        unicorn.scale(tmp_path / "runs.csv", "n", "x")
