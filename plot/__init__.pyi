from .power import power_curves as power_curves
from .power import pvalue_qq as pvalue_qq
from .power_report import power_report as power_report
from .tissue import tissue_map as tissue_map
