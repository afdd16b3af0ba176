import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.spatial.distance import cdist

from ecotone import methods, plot, simulate
from ecotone.simulate.tumour import chemicals, life, mechanics, state

DEFAULTS = simulate.TumourParameters()


def records(x, y, kind, **values):
    cells = np.zeros(len(x), state.CELL)
    for name, value in {"x": x, "y": y, "kind": kind, "size": 1, "area": 1, **values}.items():
        cells[name] = value
    return cells


def linear_fields():
    x, y = np.divmod(np.arange(51**2), 51)
    return np.array([np.ones(51**2), 3.0 * y, 0.1 * x, np.zeros(51**2), 0.3 * x - 0.2 * y])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.small
def test_one_step_equals_the_force_law_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    points = 20 + 0.7 * np.mgrid[:14, :14].reshape(2, -1).T + rng.uniform(-0.15, 0.15, (196, 2))
    kind = rng.choice(4, 196, p=[0.6, 0.2, 0.1, 0.1])
    dead, walks = kind == state.NECROTIC, kind == state.MACROPHAGE
    size, phenotype = np.where(dead, rng.random(196), 1), walks * rng.random(196)
    cells = records(
        *points.T, kind, size=size, phenotype=phenotype, follows_egf=(kind == state.TUMOUR) | dead
    )
    given = DEFAULTS._replace(steps_per_update=1, macrophage_diffusion=0.0, chi_csf=2.0)
    mechanics.move(cells, linear_fields(), given, rng)

    distance = cdist(points, points) + 99 * np.eye(196)
    near, stretch = distance < 1.5, distance - np.add.outer(size, size) / 2
    shielded = np.outer(walks, walks) | (1 * near[:, walks] @ near[walks] > 0)
    factor = np.where(np.logical_or.outer(dead, dead), np.outer(size, size), ~shielded)
    pull = (
        5
        * near
        * np.where(stretch <= 0, np.log1p(stretch), factor * stretch * np.exp(-5 * stretch))
    )
    force = np.einsum("ij,ijk->ik", pull / distance, points - points[:, None])
    force += walks[:, None] * np.column_stack([2 * (1 - phenotype), 3 * phenotype])
    force += np.outer(cells["follows_egf"], [0.9, -0.6])
    np.testing.assert_allclose(
        (np.column_stack([cells["x"], cells["y"]]) - points) / given.dt, force, atol=0.02
    )
    count, total = (distance < 1).sum(axis=1), (distance * (distance < 1)).sum(axis=1)
    np.testing.assert_allclose(
        cells["area"], ((total + np.maximum(6 - count, 0)) / np.maximum(count, 6)) ** 2, atol=1e-3
    )


@pytest.mark.small
def test_interpolation_is_exact_for_a_plane():
    for x, y in [(0, 0), (50, 50), (3.2, 7.9), (3.9, 7.2), (4.2, 7.3), (4.9, 7.8)]:
        assert chemicals.read(linear_fields(), chemicals.EGF, x, y) == pytest.approx(
            (0.3 * x - 0.2 * y, 0.3, -0.2)
        )


@pytest.mark.small
def test_a_secreted_field_has_the_mass_and_spread_of_its_equation():
    fields = chemicals.Chemicals(DEFAULTS, np.array([[1.0, 1]]), 0.05)
    cells = records([25.3], [25.1], state.TUMOUR)
    for _ in range(3000):
        fields.advance(cells)
    load = chemicals._mesh().mass @ fields.values[chemicals.TGF]
    assert load.sum() == pytest.approx(0.1 / 0.1, rel=1e-4)  # production over decay
    x = np.arange(51**2) // 51
    spread = load @ (x - load @ x) ** 2
    assert spread == pytest.approx(2 * 0.1 / 0.1 + 2 / 9, rel=0.01)  # 2D / decay, and the source's


def test_fields_from_a_wall_of_vessels_decay_as_a_hyperbolic_cosine():
    fields = chemicals.Chemicals(DEFAULTS, np.column_stack([np.zeros(51), np.arange(51)]), 0.5)
    x, y = np.mgrid[:100, :50].reshape(2, -1)
    fields.solve_oxygen(records(x // 2 + 0.1 + 0.8 * (x % 2), y + 0.5, state.STROMA))
    for field, rate in ((chemicals.CXCL12, 0.02), (chemicals.OXYGEN, 0.03 * 2)):
        exact = np.cosh(np.sqrt(rate) * (50 - np.arange(51))) / np.cosh(np.sqrt(rate) * 50)
        np.testing.assert_allclose(
            fields.values[field].reshape(51, 51)[:, 20], exact, atol=rate / 12
        )


@pytest.mark.small
def test_division_pauses_and_death():
    fields, rng = linear_fields(), np.random.default_rng(0)
    fields[chemicals.OXYGEN] = np.where(
        np.arange(51**2) < 51 * 10, 0.001, np.where(np.arange(51**2) < 51 * 20, 0.05, 1)
    )
    kinds = [state.STROMA] * 4 + [state.TUMOUR, state.NECROTIC]
    store = np.resize(
        records(
            [5, 15, 30, 30, 15, 30],
            [9] * 6,
            kinds,
            area=[1, 1, 0.7, 1, 0.7, 1],
            size=[1] * 5 + [0.001],
        ),
        12,
    )
    cells = store[: life.age_and_divide(store, 6, fields, DEFAULTS, 0.125, rng)]
    assert cells["kind"].tolist() == [state.NECROTIC, *kinds[1:5], state.STROMA, state.TUMOUR]
    assert np.hypot(cells["x"][3] - cells["x"][5], cells["y"][3] - cells["y"][5]) == pytest.approx(
        0.3
    )
    assert (cells["wait"] > 0).tolist() == [False] * 3 + [True] * 4


@pytest.mark.parametrize(("published", "sensors"), [(True, [10]), (False, [40, 40, 40])])
def test_entry_rates(published, sensors):
    store, rng = (
        np.resize(records([5, 10, 40], [5, 5, 40], state.STROMA), 9),
        np.random.default_rng(0),
    )
    vessels, fields, given = (
        np.full((3, 2), 41.0),
        linear_fields(),
        DEFAULTS._replace(half_max_csf=2.0),
    )
    entered = [
        life.enter_and_kill(store, 3, fields, vessels, published, given, 1.0, rng) - 3
        for _ in range(20_000)
    ]
    assert np.mean(entered) == pytest.approx(sum(0.075 * x / (x + 20) for x in sensors), rel=0.15)


def test_snapshots_at_several_times_are_those_of_separate_runs():
    several = simulate.tumour_model(hours=[20, 0, 7], rng=0)
    assert (several.samples, len(several.image(0))) == ((0, 7, 20), 4489 + 4 + 35)
    alone = simulate.tumour_model(hours=20, rng=0).to_frame().drop(columns="sample")
    pd.testing.assert_frame_equal(several.image(20).to_frame()[alone.columns], alone)


def test_the_settings_of_the_published_run(data_folder):
    published = pd.read_csv(data_folder / "bull" / "ID-11_time-500_From2ParamSweep_Data.csv")
    vessels = published.loc[published["celltypes"] == "Vessel", ["points_x", "points_y"]]
    options = {"chi_csf": 0.5, "half_max_csf": 0.1, "entry": "published", "vessels": vessels}
    runs = [simulate.tumour_model(rng=seed, **options).to_frame() for seed in range(5)]
    counts = pd.concat(runs)["cell_type"].value_counts() / len(runs)
    limits = {
        "Stroma": (4750, 4870),
        "Tumour": (330, 450),
        "Necrotic": (15, 50),
        "Macrophage": (390, 470),
    }
    assert all(low <= counts[name] <= high for name, (low, high) in limits.items()), counts
    for run in runs:
        assert (run["phenotype"].dropna() == 0).mean() >= 0.9
        assert cdist(run.loc[run["cell_type"] == "Tumour", ["x", "y"]], vessels).min() > 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chi_egff": 1}, "Did you mean 'chi_egf'"),
        ({"dt": 0.05}, "dt must be"),
        ({"vessels": [[0.5, 1]]}, "whole numbers"),
        ({"hours": -1}, "hours must be"),
        ({"vessel_distance": 99}, "room for 0"),
    ],
)
def test_bad_parameters_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        simulate.tumour_model(**options)


def test_signatures_classify_project_back_and_plot():
    run = simulate.tumour_model(chi_csf=3, hours=np.arange(8) * 20, rng=0)
    signatures = np.array([methods.pcf_signature(run.image(time)) for time in run.samples])
    classifier = methods.signature_classifier(7).fit(signatures, ["early"] * 4 + ["late"] * 4)
    path = methods.signature_trajectory(classifier, run)
    assert path["outcome"].tolist() == classifier.predict(signatures).tolist()
    np.testing.assert_allclose(
        methods.signature_at(classifier, path.iloc[5, 1:]), signatures[5], atol=1e-6
    )

    figure, panels = pyplot.subplots(3, 3)
    assert len(plot.signature(signatures[-1], axs=panels[0])) == 3
    last, options = run.image(140), {"radii": np.arange(10), "width": 1}
    surface = methods.wpcf(last, "Vessel", "Macrophage", "phenotype", targets=[0, 0.1], **options)
    assert plot.wpcf_heatmap(surface, ax=panels[1, 0]).collections[0].get_array().size == 20
    np.testing.assert_array_equal(
        plot.curve(surface, targets=[0], ax=panels[1, 1]).lines[0].get_ydata(), surface.values[:, 0]
    )
    test = methods.envelope_test(last, "Vessel", "Macrophage", radii=[2, 4], n_resamples=99, rng=0)
    np.testing.assert_array_equal(
        plot.envelope(test, ax=panels[1, 2]).lines[0].get_ydata(), test.observed
    )
    assert (
        len(plot.tumour_snapshot(last, ax=panels[2, 0]).collections[0].get_offsets())
        == last.is_type("Macrophage").sum()
    )
    outcomes = pd.DataFrame(
        {
            "chi_csf": [1, 1, 1, 2],
            "half_max_csf": 0.1,
            "outcome": ["Escape"] * 2 + ["Elimination"] * 2,
        }
    )
    assert [t.get_text() for t in plot.outcome_map(outcomes, ax=panels[2, 1]).texts] == ["67%"]
    assert len(plot.trajectory(path, ax=panels[2, 2]).lines[0].get_xdata()) == 8
    figure.canvas.draw()
    pyplot.close(figure)
