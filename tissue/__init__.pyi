from .cells import Cells as Cells
from .convert import as_cells as as_cells
from .readers import read_cells as read_cells
from .windows import EstimatedWindow as EstimatedWindow
from .windows import Outline as Outline
from .windows import Rectangle as Rectangle
from .windows import Window as Window
from .windows import as_window as as_window
