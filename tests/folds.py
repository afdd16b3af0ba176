"""The fold of A around B by brute force, sharing no code with `methods`."""

import dataclasses

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

BINS_OF_A_COVARIATE = 60


def points(cells):
    return np.column_stack([cells.x, cells.y])


def area_in_reach(centres, radius, window):
    """The discs' total area within the window, from a few random points in each."""
    size, turn = np.random.default_rng(len(centres)).random((2, 4, len(centres)))
    probes = centres @ [1, 1j] + radius * np.sqrt(size) * np.exp(2j * np.pi * turn)
    return np.pi * radius**2 * window.contains(probes.real, probes.imag).mean(axis=0).sum()


def fold_terms(image, radius=20, reference="others", within=None, adjust=None):
    """One image's terms of the numerator and the denominator of Mantel and Haenszel's ratio."""
    is_a = image.is_type("A")
    is_b = image.is_type("B")
    near = KDTree(points(image)[is_a]).query_ball_point(points(image), radius, return_length=True)
    if reference == "area":
        seen = area_in_reach(points(image)[is_b], radius, image.window)
        return near[is_b].sum(), seen * is_a.sum() / image.window.area
    if reference == "others":
        compared = ~is_a & ~is_b
    else:
        compared = np.any([image.is_type(name) for name in reference], axis=0)
    strata = np.zeros(len(image), int)
    if within is not None:
        strata = image.marks[within]
    if adjust is not None:
        strata = (BINS_OF_A_COVARIATE * rankdata(image.marks[adjust]) / len(image)).astype(int)
    if "shares" in image.truth and "pitch" in image.truth:  # cores that do not touch
        strata = np.unique(points(image) // image.truth["pitch"], axis=0, return_inverse=True)[1]
    n_b, n_compared, around_b, around_compared = (
        np.bincount(strata.ravel(), each) for each in (is_b, compared, near * is_b, near * compared)
    )
    total = np.maximum(n_b + n_compared, 1)
    return np.sum(around_b * n_compared / total), np.sum(around_compared * n_b / total)


def pooled_fold(images, **options):
    """The fold over independent images, and its standard error."""
    above, below = np.transpose([fold_terms(image, **options) for image in images])
    fold = above.sum() / below.sum()
    return fold, np.std(above - fold * below, ddof=1) / below.mean() / np.sqrt(len(above))


def images_of(tissue, n, **settings):
    """Single images of a catalogue's tissue, each with its own truth."""
    for seed in range(n):
        cells = tissue.generate(rng=seed, **settings)
        yield dataclasses.replace(cells, truth=cells.truth["images"][cells.samples[0]])
