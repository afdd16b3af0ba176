from .engine import replay as replay
from .engine import run_study as run_study
from .power import PowerPlan as PowerPlan
from .power import PowerStudy as PowerStudy
from .study import Study as Study
from .study_files import load_plan as load_plan
from .study_files import pilot_plan as pilot_plan
