"""The niches that `niche_tissue` simulates by default.

They are ecotone's own fit (`fit_niches(cells, 4, sampling_intensity=10)`, with negative densities
set to 0) to 40 triple-negative breast tumours. The images, segmentation and cell types are from
Keren et al., Cell 2018, doi:10.1016/j.cell.2018.08.039; the niches' names follow El Marrahi et
al., Nature Communications 2023, doi:10.1038/s41467-023-42878-z.
"""

NAMES = ("TLS", "inflammatory", "cancer", "fibrotic")
CELLS_PER_SQUARE_MILLIMETRE = {
    "B": (19500, 0, 0, 0),
    "CD3-T": (0, 1000, 0, 260),
    "CD4-T": (3970, 8950, 0, 0),
    "CD8-T": (0, 8870, 50, 70),
    "DC": (340, 150, 0, 130),
    "DC / Mono": (30, 1540, 0, 310),
    "Endothelial": (90, 140, 0, 220),
    "Keratin-positive tumor": (0, 530, 14200, 0),
    "Macrophages": (0, 3630, 0, 1510),
    "Mesenchymal-like": (330, 0, 0, 1040),
    "Mono / Neu": (0, 180, 0, 250),
    "NK": (0, 510, 0, 0),
    "Neutrophils": (0, 230, 0, 200),
    "Other immune": (0, 350, 0, 900),
    "Tregs": (0, 520, 40, 10),
    "Tumor": (80, 0, 110, 220),
    "Unidentified": (40, 0, 0, 220),
}
