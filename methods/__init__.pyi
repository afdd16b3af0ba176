from .inference.results import TestResult as TestResult
from .neighbourhoods.colocalisation import colocalisation as colocalisation
from .neighbourhoods.colocalisation import colocalisation_test as colocalisation_test
