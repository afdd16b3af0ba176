"""The tumour model's parameters. Length is in cell diameters and time in hours."""

from typing import NamedTuple

from ...tissue import checks

SIDE = 50


class TumourParameters(NamedTuple):
    """The defaults are those of the published runs. Drag is 1, so a force is a velocity."""

    chi_csf: float = 0.5
    """Speed of unpolarised macrophages up the CSF-1 gradient."""
    half_max_csf: float = 0.1
    """CSF-1 at which macrophages enter at half their greatest rate."""
    chi_cxcl12: float = 3.0
    """Speed of fully polarised macrophages towards vessels."""
    chi_egf: float = 3.0
    """Speed of tumour cells for each unit of EGF gradient."""
    max_entry: float = 0.075
    """Greatest probability that a vessel releases a macrophage in an hour."""
    tgf_threshold: float = 0.5
    """TGF-β above which a macrophage's phenotype rises."""
    phenotype_rate: float = 0.01
    """That rise, in an hour."""
    max_kill: float = 0.2
    """Probability that an unpolarised macrophage attacks in an hour."""
    kill_pause: float = 2.0
    """Hours after a kill without an attack."""
    macrophage_diffusion: float = 0.01
    """Of macrophages' random motion."""
    n_vessels: int = 35
    vessel_distance: float = 17.0
    """Least distance of a vessel from the centre."""
    stiffness: float = 5.0
    """Of the springs between cells."""
    decay_time: float = 48.0
    """Hours over which a dead cell shrinks away."""
    stroma_cycle: float = 32.0
    """Mean length of the cell cycle; each is within 25% of it."""
    tumour_cycle: float = 24.0
    stroma_hypoxia: float = 0.1
    """Oxygen below which the cycle pauses."""
    tumour_hypoxia: float = 0.01
    necrosis: float = 0.01
    """Oxygen below which stromal and tumour cells die."""
    stroma_crowding: float = 0.75
    """Relative area below which the cycle pauses."""
    tumour_crowding: float = 0.6
    oxygen_uptake: float = 0.03
    """By each living cell."""
    cxcl12_decay: float = 0.02
    csf: tuple[float, float, float] = (1.0, 0.25, 0.02)
    """Diffusivity, production by each tumour cell, and decay."""
    tgf: tuple[float, float, float] = (0.1, 0.1, 0.1)
    egf: tuple[float, float, float] = (0.2, 0.2, 0.1)
    """Its source is macrophages, each in proportion to its phenotype."""
    dt: float = 1 / 40
    """Step of movement. The authors' is 1/120; 1/20 is too long."""
    steps_per_update: int = 5
    """Steps between updates of neighbours, adhesion, chemotaxis, birth and death."""
    updates_per_field: int = 4
    """Updates between steps of CSF-1, TGF-β and EGF."""
    updates_per_oxygen: int = 16
    """Updates between solutions for oxygen. With 1 for all three, nothing is held over."""

    def checked(self) -> "TumourParameters":
        """The same values, each of its own type and within its range."""
        values: list[object] = []
        for name, value, default in zip(self._fields, self, TumourParameters(), strict=True):
            if isinstance(default, tuple):
                parts = checks.numbers(name, value, (1,)).tolist()
                if len(parts) != 3:
                    raise ValueError(
                        f"{name} must be (diffusivity, production, decay), not {value!r}."
                    )
                values.append(tuple(checks.number(name, part, 0) for part in parts))
            elif isinstance(default, int):
                values.append(checks.whole(name, value))
            elif name in ("dt", "stiffness", "decay_time", "half_max_csf") or name.endswith(
                "_cycle"
            ):
                values.append(checks.positive(name, value))
            else:
                values.append(checks.number(name, value, 0, 1 if name.startswith("max_") else 1e6))
        checks.number("dt", self.dt, 1e-4, 1 / 30)
        return TumourParameters._make(values)
