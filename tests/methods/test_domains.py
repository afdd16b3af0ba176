import numpy as np
import pandas as pd
import pytest
from helpers import adjacency, assert_mean, table
from hypothesis import given
from matplotlib import pyplot
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from ecotone import methods, plot, simulate
from ecotone.methods.domains.nearest_rows import nearest_rows
from ecotone.methods.domains.utag import pass_messages
from ecotone.methods.domains.valleys import adopt_strays, join_unparted
from ecotone.methods.nulls.pieces import prepare
from ecotone.tissue import Cells
from ecotone.validation.strategies import cell_tables, seeds


@pytest.fixture(scope="module")
def tissue():
    return simulate.add_markers(simulate.layered_tissue(n_patients=2, rng=0), batch_sd=0.5, rng=0)


def domains(cells, markers=None, **options):
    markers = markers or [f"marker {i + 1}" for i in range(16)]
    return methods.utag_domains(cells, markers, **{"radius": 20, "rng": 0, **options})


@given(cell_tables(), seeds)
def test_message_passing_equals_the_matrix_product(frame, seed):
    values = np.random.default_rng(seed).normal(size=(len(frame), 3))
    graph = adjacency(frame, 12) + np.eye(len(frame))
    for mean in (False, True):
        passed = np.zeros(values.shape)
        for piece in prepare(frame, 12)[1]:
            pass_messages(piece, values, 12.0, mean, passed)
        np.testing.assert_allclose(
            passed, graph @ values / graph.sum(axis=1, keepdims=True) ** mean, atol=1e-12
        )


def test_combat_removes_batches_and_keeps_types():
    rng = np.random.default_rng(0)
    batch = np.arange(20_000) % 2
    kind = rng.random(20_000) < np.where(batch, 0.8, 0.2)
    values = (
        5 * kind[:, None]
        + rng.normal(size=(2, 6))[batch]
        + rng.normal(size=(20_000, 6)) * rng.uniform(0.5, 2, (2, 6))[batch]
    )
    groups = pd.DataFrame(methods.combat(values, batch, keep=kind)).groupby([kind, batch])
    means, sds = groups.mean().to_numpy(), groups.std().to_numpy()
    np.testing.assert_allclose(means - means[0], np.outer([0, 0, 5, 5], np.ones(6)), atol=0.15)
    np.testing.assert_allclose(sds / sds[0], 1, atol=0.07)
    assert (
        np.abs(
            pd.DataFrame(methods.combat(values, batch)).groupby(batch).mean().diff().iloc[1]
        ).max()
        < 0.01
    )


def test_planted_domains_are_recovered_beyond_both_baselines(tissue):
    found = domains(tissue, n_domains=5)
    scores = (
        methods.domain_agreement(tissue, found.labels, "domain", rng=0)
        .groupby("labelling")["adjusted_rand"]
        .mean()
    )
    assert scores["labels"] > max(0.8, scores["cell types"], scores["shuffled"])
    assert found.stability(n_seeds=3, rng=0).iloc[0] > 0.9
    assert found.type_profiles.idxmax(axis=1)[0] == "fibroblast"
    assert found.marker_profiles.shape == (5, 16)


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": [0.05, 1]},
        {"resolution": 0.05, "clusterer": "parc"},
        {"clusterer": AgglomerativeClustering(8)},
    ],
)
def test_other_clusterers_keep_domains_apart(tissue, options):
    found = domains(tissue, max_clustered=3000, **options)
    assert homogeneity_score(tissue.marks["domain"], found.partitions.iloc[:, -1]) > 0.7
    assert found.partitions.nunique().is_monotonic_increasing


def test_order_and_units_do_not_matter(tissue):
    frame = tissue.to_frame()
    other = frame.assign(x=frame["x"] * 1000 + 1e6, y=frame["y"] * 1000).sample(
        frac=1, random_state=0
    )
    moved = domains(other, radius=20_000, n_domains=5, max_clustered=3000).labels.sort_index()
    pd.testing.assert_series_equal(moved, domains(frame, n_domains=5, max_clustered=3000).labels)


def test_noise_is_reported_as_unstable():
    cells = simulate.add_markers(simulate.lattice(0.005, rng=0), contrast=0, rng=0)
    assert domains(cells, n_domains=5).stability(rng=0).iloc[0] < 0.5


def test_contacts_on_a_line():
    found = methods.contacts(table(range(4), 0, "CCCC"), list("AABB"), radius=1).set_index(
        ["a", "b"]
    )
    assert found.loc[("A", "B")].tolist() == pytest.approx([1, 2, np.log(2 / 3)])
    assert found.loc[("A", "A")].tolist() == pytest.approx([1, 0.5, np.log(2 / 1.5)])


def test_contacts_differ_between_groups():
    groups = {"near": {"strength": 0.5}, "plain": {}}
    cells = simulate.grouped_cohort(
        lambda rng, **own: simulate.scenario("random", rng=rng, **own), groups, n_patients=4, rng=0
    )
    found = methods.compare_contacts(cells, cells.truth["groups"], radius=15).set_index(["a", "b"])
    assert found.loc[("A", "B"), "qvalue"] < 0.05
    assert found.loc[("A", "B"), "mean_plain"] == pytest.approx(0, abs=0.15)


def test_shrinkage_tightens_each_level_fivefold():
    rng = np.random.default_rng(0)
    high = np.arange(2000) % 2 == 1
    values = pd.DataFrame({"m": np.exp(4 * high + rng.normal(0, 0.1, 2000)), "flat": 3.0})
    shrunk = methods.lognormal_shrinkage(values, n_components=2, rng=0)

    def spread(column):
        return column[high].std() / (column[high].mean() - column[~high].mean())

    assert spread(shrunk["m"]) == pytest.approx(spread(values["m"]) / 5, rel=0.05)
    assert not shrunk["flat"].any()


def test_marker_effects_follow_the_formula():
    values, labels = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 3
    own, rest = values[labels == 1], values[labels != 1]
    expected = (own.mean(0) - rest.mean(0)) / np.sqrt(
        40 * (own.var(0, ddof=1) / 13 + rest.var(0, ddof=1) / 27)
    )
    found = methods.rank_markers(values, labels).query("cluster == 1")
    np.testing.assert_allclose(found["effect"], np.sort(expected)[::-1])
    assert "pvalue" not in found


def test_planted_phenotypes_are_recovered(tissue):
    frame = tissue.image("P1-1").to_frame().sample(1500, random_state=0)
    found = methods.braque_phenotypes(frame[tissue.truth["markers"]], rng=0)
    assert adjusted_rand_score(frame["cell_type"], found.labels) > 0.9
    top = found.ranking.query("cluster == '1' and rank == 1")["marker"].item()
    assert tissue.truth["signatures"].loc["fibroblast", top]


def test_faults_have_their_stated_size():
    cells = simulate.add_markers(simulate.scenario("packed", n_patients=2, rng=0), 1, rng=0)
    assert_mean(simulate.mislabel(cells, 0.2, rng=0).type_codes != cells.type_codes, 0.2)
    confused = simulate.mislabel(cells, 1, confusion=pd.DataFrame([[1]], ["A"], ["B"]), rng=0)
    assert np.array_equal(confused.is_type("B"), cells.is_type("A") | cells.is_type("B"))
    line = Cells.from_frame(table([0, 1, 9], 0, "ABC")).with_marks(m=[0.0, 10, 7])
    assert simulate.spill_over(line, ["m"], 0.1, reach=2).marks["m"].tolist() == [1, 9, 7]
    assert simulate.merge_cells(line, 1, reach=2, markers=["m"], rng=0).marks["m"].tolist() == [
        5,
        7,
    ]


@pytest.mark.parametrize(("shape", "area"), [("square", 200**2), ("core", np.pi * 100**2)])
def test_fields_are_separate_samples_of_the_same_patient(shape, area):
    cells = simulate.scenario("random", n_patients=30, rng=0)
    seen = simulate.sample_fields(cells, 3, size=200, shape=shape, rng=0)
    assert [len(own) for own in seen.samples_by_patient.values()] == [3] * 30
    assert [w.area for w in seen.windows.values()] == pytest.approx([area] * 90, rel=1e-3)
    assert_mean(methods.patient_densities(seen)["A"], 300 / 800**2)
    with pytest.raises(ValueError, match="room for 16"):
        simulate.sample_fields(cells, 17, size=200)


def test_figures_show_what_they_are_given(tissue):
    figure, panels = pyplot.subplots(1, 3)
    assert len(plot.domain_map(tissue, "domain", ax=panels[0]).get_legend().get_texts()) == 5
    found = methods.contacts(tissue, "domain")
    links = ((found["a"] < found["b"]) & (found["observed"] > 0)).sum()
    assert len(plot.contact_network(found, ax=panels[1]).lines) == 5 + links
    outcome = simulate.survival_times(np.arange(40), log_hazard_ratio=1, rng=0)
    plot.kaplan_meier(
        outcome["time"],
        outcome["event"],
        np.where(outcome["feature"] < 13, "$low", "high"),
        ax=panels[2],
    )
    figure.canvas.draw()
    assert [each.get_text() for each in panels[2].texts if each.xy[0] == 0][1:] == ["13", "27"]
    pyplot.close(figure)


@given(seeds)
def test_nearest_rows_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.integers(2, 700), rng.integers(1, 12)
    reference, queries = (1e6 + rng.normal(size=(m, width)).round(1) for m in (n, 50))
    k = min(rng.integers(1, 31), n - 1)
    for asked in (queries, None):
        distances = cdist(reference if asked is None else asked, reference)
        if asked is None:
            np.fill_diagonal(distances, np.inf)
        found = nearest_rows(reference, asked, k)
        assert (np.diff(np.sort(found)) > 0).all()
        np.testing.assert_allclose(
            np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], atol=1e-5
        )


def test_slices_of_one_cloud_are_joined_and_a_rare_cloud_apart_is_not():
    features = np.random.default_rng(0).normal(size=(2030, 6))
    features[2000:, 1:3] += 5
    codes = np.digitize(features[:, 0], [-2, 0, 1])
    codes[2000:], codes[[0, -1]] = 4, -1
    joined = adopt_strays(features, join_unparted(features, codes))
    assert adjusted_rand_score(np.arange(2030) >= 2000, joined) == 1
